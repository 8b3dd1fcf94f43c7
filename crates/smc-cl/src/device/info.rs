//! Everything that a driver says of a platform or a device.

use opencl3::device::*;
use opencl3::platform::platform::{
    CL_PLATFORM_EXTENSIONS, CL_PLATFORM_NAME, CL_PLATFORM_PROFILE, CL_PLATFORM_VENDOR,
    CL_PLATFORM_VERSION,
};

use super::{CacheKind, DeviceKind, ExecutionSupport, FloatSupport, LocalMemoryKind, QueueSupport};
use crate::runtime::report::report;

report! {
    /// A platform, from [`Device::platform_info`](crate::Device::platform_info).
    PlatformInfo {
        /// Its name.
        name: String = CL_PLATFORM_NAME,
        /// Its maker.
        vendor: String = CL_PLATFORM_VENDOR,
        /// The OpenCL version that it implements.
        version: String = CL_PLATFORM_VERSION,
        /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
        profile: String = CL_PLATFORM_PROFILE,
        /// The extensions that all its devices have.
        extensions: Vec<String> = CL_PLATFORM_EXTENSIONS,
    }
}

report! {
    /// A device, from [`Device::info`](crate::Device::info).
    ///
    /// The fields have OpenCL's names, less `CL_DEVICE_`. An optional one is `None` where the
    /// driver does not answer.
    DeviceInfo {
        /// Its name.
        name: String = CL_DEVICE_NAME,
        /// What sort of processor it is.
        #[serde(rename = "type")]
        kind: DeviceKind = CL_DEVICE_TYPE,
        /// Its maker.
        vendor: String = CL_DEVICE_VENDOR,
        /// Its maker's PCI or Khronos number.
        vendor_id: u32 = CL_DEVICE_VENDOR_ID,
        /// The driver's version.
        driver_version: String = CL_DRIVER_VERSION,
        /// The OpenCL version that it implements.
        version: String = CL_DEVICE_VERSION,
        /// The OpenCL C version that it compiles.
        opencl_c_version: String = CL_DEVICE_OPENCL_C_VERSION,
        /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
        profile: String = CL_DEVICE_PROFILE,
        /// Whether it can be used now.
        available: bool = CL_DEVICE_AVAILABLE,
        /// Whether it can compile source.
        compiler_available: bool = CL_DEVICE_COMPILER_AVAILABLE,
        /// Its extensions.
        extensions: Vec<String> = CL_DEVICE_EXTENSIONS,
        /// Its cores or multiprocessors.
        max_compute_units: u32 = CL_DEVICE_MAX_COMPUTE_UNITS,
        /// Its highest clock, in MHz.
        max_clock_frequency: u32 = CL_DEVICE_MAX_CLOCK_FREQUENCY,
        /// The width of a pointer.
        address_bits: u32 = CL_DEVICE_ADDRESS_BITS,
        /// Whether the low byte comes first.
        endian_little: bool = CL_DEVICE_ENDIAN_LITTLE,
        /// Its timer's tick, in nanoseconds.
        profiling_timer_resolution: usize = CL_DEVICE_PROFILING_TIMER_RESOLUTION,
        /// Its memory, in bytes.
        global_mem_size: u64 = CL_DEVICE_GLOBAL_MEM_SIZE,
        /// The size limit of one buffer, in bytes.
        max_mem_alloc_size: u64 = CL_DEVICE_MAX_MEM_ALLOC_SIZE,
        /// The cache in front of its memory.
        global_mem_cache_type: CacheKind = CL_DEVICE_GLOBAL_MEM_CACHE_TYPE,
        /// That cache's size, in bytes.
        global_mem_cache_size: u64 = CL_DEVICE_GLOBAL_MEM_CACHE_SIZE,
        /// That cache's line, in bytes.
        global_mem_cacheline_size: u32 = CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE,
        /// Where it keeps `__local` memory.
        local_mem_type: LocalMemoryKind = CL_DEVICE_LOCAL_MEM_TYPE,
        /// The `__local` memory of a work-group, in bytes.
        local_mem_size: u64 = CL_DEVICE_LOCAL_MEM_SIZE,
        /// The size limit of `__constant` data, in bytes.
        max_constant_buffer_size: u64 = CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
        /// Whether it shares the host's memory.
        host_unified_memory: Option<bool> = CL_DEVICE_HOST_UNIFIED_MEMORY,
        /// Whether its memory corrects errors.
        error_correction_support: bool = CL_DEVICE_ERROR_CORRECTION_SUPPORT,
        /// A buffer's alignment, in bits.
        mem_base_addr_align: u32 = CL_DEVICE_MEM_BASE_ADDR_ALIGN,
        /// The alignment that suits every type, in bytes.
        min_data_type_align_size: Option<u32> = CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE,
        /// The most work-items in a group.
        max_work_group_size: usize = CL_DEVICE_MAX_WORK_GROUP_SIZE,
        /// The most dimensions of a launch.
        max_work_item_dimensions: u32 = CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS,
        /// The most work-items in a group, along each dimension.
        max_work_item_sizes: Vec<usize> = CL_DEVICE_MAX_WORK_ITEM_SIZES,
        /// The size limit of a kernel's arguments, in bytes.
        max_parameter_size: usize = CL_DEVICE_MAX_PARAMETER_SIZE,
        /// The most `__constant` arguments of a kernel.
        max_constant_args: u32 = CL_DEVICE_MAX_CONSTANT_ARGS,
        /// Its 16-bit arithmetic.
        half_fp_config: Option<FloatSupport> = CL_DEVICE_HALF_FP_CONFIG,
        /// Its 32-bit arithmetic.
        single_fp_config: FloatSupport = CL_DEVICE_SINGLE_FP_CONFIG,
        /// Its 64-bit arithmetic.
        double_fp_config: Option<FloatSupport> = CL_DEVICE_DOUBLE_FP_CONFIG,
        /// The preferred number of lanes in a vector of `char`.
        preferred_vector_width_char: u32 = CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR,
        /// The preferred number of lanes in a vector of `short`.
        preferred_vector_width_short: u32 = CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT,
        /// The preferred number of lanes in a vector of `int`.
        preferred_vector_width_int: u32 = CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT,
        /// The preferred number of lanes in a vector of `long`.
        preferred_vector_width_long: u32 = CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
        /// The preferred number of lanes in a vector of `half`.
        preferred_vector_width_half: u32 = CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF,
        /// The preferred number of lanes in a vector of `float`.
        preferred_vector_width_float: u32 = CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT,
        /// The preferred number of lanes in a vector of `double`.
        preferred_vector_width_double: u32 = CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
        /// The native number of lanes in a vector of `char`.
        native_vector_width_char: u32 = CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR,
        /// The native number of lanes in a vector of `short`.
        native_vector_width_short: u32 = CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT,
        /// The native number of lanes in a vector of `int`.
        native_vector_width_int: u32 = CL_DEVICE_NATIVE_VECTOR_WIDTH_INT,
        /// The native number of lanes in a vector of `long`.
        native_vector_width_long: u32 = CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG,
        /// The native number of lanes in a vector of `half`.
        native_vector_width_half: u32 = CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF,
        /// The native number of lanes in a vector of `float`.
        native_vector_width_float: u32 = CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT,
        /// The native number of lanes in a vector of `double`.
        native_vector_width_double: u32 = CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE,
        /// Whether it has images.
        image_support: bool = CL_DEVICE_IMAGE_SUPPORT,
        /// The widest flat image, in pixels.
        image2d_max_width: Option<usize> = CL_DEVICE_IMAGE2D_MAX_WIDTH,
        /// The tallest flat image.
        image2d_max_height: Option<usize> = CL_DEVICE_IMAGE2D_MAX_HEIGHT,
        /// The widest solid image.
        image3d_max_width: Option<usize> = CL_DEVICE_IMAGE3D_MAX_WIDTH,
        /// The tallest solid image.
        image3d_max_height: Option<usize> = CL_DEVICE_IMAGE3D_MAX_HEIGHT,
        /// The deepest solid image.
        image3d_max_depth: Option<usize> = CL_DEVICE_IMAGE3D_MAX_DEPTH,
        /// The longest image made from a buffer.
        image_max_buffer_size: Option<usize> = CL_DEVICE_IMAGE_MAX_BUFFER_SIZE,
        /// The most images in an array.
        image_max_array_size: Option<usize> = CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
        /// The most images that a kernel reads.
        max_read_image_args: Option<u32> = CL_DEVICE_MAX_READ_IMAGE_ARGS,
        /// The most images that a kernel writes.
        max_write_image_args: Option<u32> = CL_DEVICE_MAX_WRITE_IMAGE_ARGS,
        /// The most samplers of a kernel.
        max_samplers: Option<u32> = CL_DEVICE_MAX_SAMPLERS,
        /// The sorts of kernel that it runs.
        execution_capabilities: ExecutionSupport = CL_DEVICE_EXECUTION_CAPABILITIES,
        /// What its queues can do.
        queue_properties: QueueSupport = CL_DEVICE_QUEUE_ON_HOST_PROPERTIES,
    }
}
