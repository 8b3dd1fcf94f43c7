//! Driver objects that cross threads and never panic, unlike `opencl3`'s when a release fails.

use std::ffi::c_void;

use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};

use super::ClError;

/// The driver's name for one of its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Id(pub *mut c_void);

// SAFETY: only the driver follows the pointer. Its calls are thread-safe apart from
// `clSetKernelArg`, which is reached through `&mut Kernel` alone.
unsafe impl Send for Id {}
// SAFETY: as for `Send`.
unsafe impl Sync for Id {}

type Release = unsafe fn(*mut c_void) -> Result<(), i32>;

/// One reference to a driver object, released on drop.
#[derive(Debug)]
pub(super) struct Handle {
    id: Id,
    release: Release,
}

impl Handle {
    /// # Safety
    /// `object` must be a reference that the caller owns, of the kind that `release` takes.
    pub unsafe fn new(object: *mut c_void, release: Release) -> Self {
        let id = Id(object);
        Self { id, release }
    }

    pub fn get(&self) -> *mut c_void {
        self.id.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: `new` took ownership of this reference, and nothing uses it after this.
        // A release fails only in a dead context, which an earlier call has reported.
        let _ = unsafe { (self.release)(self.get()) };
    }
}

/// The driver's own entry points, which, unlike `opencl3`'s wrappers, need not make an event.
pub(super) fn driver() -> Result<&'static cl3::OpenClRuntime, ClError> {
    cl3::load_library().as_ref().map_err(|_| ClError::NoLibrary)
}

/// Checks what one of [`driver`]'s entry points returned.
pub(super) fn check(call: &'static str, status: Option<i32>) -> Result<(), ClError> {
    match status.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
        CL_SUCCESS => Ok(()),
        code => Err(ClError::call(call, code)),
    }
}
