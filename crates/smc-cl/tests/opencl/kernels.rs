//! Programs, arguments and launches.

use bytemuck::{Pod, Zeroable};
use smc_cl::{Buffer, ClError, Kernel, Local, Manager, MathOptions, Plain, WorkSize};
use smc_core::Result;

use crate::support::{assert_refused, manager};

pub const SOURCE: &str = "
typedef float real;
typedef struct { float scale; uint shift; } affine;

__kernel void add(__global float *x, __global const float *y, float fallback) {
    x[get_global_id(0)] += y ? y[get_global_id(0)] : fallback;
}

__kernel void reverse(__global float *x, __local float *tile, affine map, uint2 pair, real bias) {
    tile[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float mirrored = tile[get_local_size(0) - 1 - get_local_id(0)];
    x[get_global_id(0)] = mirrored * map.scale + map.shift + pair.y + bias;
}

__kernel __attribute__((reqd_work_group_size(4, 1, 1))) void fixed(__global float *x) {
    x[get_global_id(0)] = get_local_size(0);
}";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Affine(f32, u32);

pub fn kernel(manager: &Manager, name: &str) -> Kernel {
    manager.build(SOURCE, "").unwrap().kernel(name).unwrap()
}

pub fn launch(kernel: &Kernel, global: usize, local: usize) -> Result<()> {
    // SAFETY: the tests' kernels touch one element a work-item, and are given that many.
    unsafe { kernel.enqueue(global, local) }
}

pub fn check_every_kind_of_argument(manager: &Manager) {
    let x = manager.buffer_from(&[1f32, 2.0, 3.0, 4.0]).unwrap();
    let mut reverse = kernel(manager, "reverse");
    reverse.set_arg(0, &x).unwrap();
    let rest = (
        Local::new::<f32>(2),
        Plain(Affine(10.0, 100)),
        [0u32, 1000],
        0.5f32,
    );
    reverse.set_args(1, rest).unwrap();
    launch(&reverse, 4, 2).unwrap();
    assert_eq!(x.read(..).unwrap(), [1120.5, 1110.5, 1140.5, 1130.5]);
}

pub fn check_wrong_arguments(manager: &Manager) {
    let x = manager.buffer::<f32>(4).unwrap();
    let mut add = kernel(manager, "add");
    assert_refused(add.set_args(0, (&x, &x)), &["`add`", "takes 3", "given 2"]);
    assert_refused(add.set_args(2, (1f32, 1f32)), &["takes 3", "given 2"]);
    assert_refused(add.set_arg(3, &x), &["no argument 3"]);
    assert_refused(add.set_arg(0, &8u64), &["float* x", "u64"]);
    assert_refused(add.set_arg(0, &Local::new::<f32>(2)), &["Local"]);
    assert_refused(
        add.set_arg(0, &manager.buffer::<f64>(4).unwrap()),
        &["<f64>"],
    );
    assert_refused(add.set_arg(2, &x), &["float fallback", "Buffer"]);
    assert_refused(add.set_arg(2, &1f64), &["f64"]);
    assert_refused(add.set_arg(2, &1u32), &["u32"]);
    let mut reverse = kernel(manager, "reverse");
    assert_refused(reverse.set_arg(1, &x), &["__local float* tile"]);
    assert_refused(reverse.set_arg(1, &Local::new::<f32>(0)), &["empty"]);
    assert_refused(reverse.set_arg(3, &[0u32; 4]), &["pair", "[u32; 4]"]);
    assert_refused(reverse.set_arg(4, &1f64), &["real bias", "4 bytes", "f64"]);
    assert_refused(reverse.set_arg(4, &1u32), &["real bias", "u32"]);
    assert_refused(reverse.set_arg(2, &Plain([0u32; 3])), &["map", "8 bytes"]);
}

#[test]
fn every_kind_of_argument_arrives() {
    let Some(manager) = manager() else { return };
    check_every_kind_of_argument(&manager);
}

#[test]
fn wrong_arguments_are_refused() {
    let Some(manager) = manager() else { return };
    check_wrong_arguments(&manager);
    let foreign = crate::support::manager().unwrap().buffer::<f32>(1).unwrap();
    assert_refused(
        kernel(&manager, "add").set_arg(0, &foreign),
        &["another manager"],
    );
}

#[test]
fn a_launch_keeps_its_arguments_and_none_is_null() {
    let Some(manager) = manager() else { return };
    let x = manager.buffer_from(&[0f32; 2]).unwrap();
    let y = manager.buffer_from(&[1f32, 2.0]).unwrap();
    let mut add = kernel(&manager, "add");
    add.set_args(0, (&x, Some(&y), 10f32)).unwrap();
    drop(y);
    launch(&add, 2, 1).unwrap();
    add.set_arg(1, &None::<&Buffer<f32>>).unwrap();
    launch(&add, 2, 1).unwrap();
    launch(&add, 0, 1).unwrap();
    assert_eq!(x.read(..).unwrap(), [11.0, 12.0]);
}

#[test]
fn bad_launches_are_refused() {
    let Some(manager) = manager() else { return };
    let x = manager.buffer::<f32>(4).unwrap();
    let mut add = kernel(&manager, "add");
    assert_refused(launch(&add, 4, 2), &["argument 0", "not set"]);
    add.set_args(0, (&x, &x, 0f32)).unwrap();
    assert_refused(launch(&add, 4, 3), &["do not divide"]);
    assert_refused(launch(&add, 4, 0), &["not 0"]);
    let too_large = add.max_work_group_size() + 1;
    assert_refused(launch(&add, too_large, too_large), &["work-group size"]);
    assert_refused(launch(&kernel(&manager, "fixed"), 4, 2), &["4..=4"]);

    let mut reverse = kernel(&manager, "reverse");
    let tile = Local::new::<u8>(manager.device().local_memory() as usize + 1);
    let arguments = (&x, tile, Plain(Affine(0.0, 0)), [0u32; 2], 0f32);
    reverse.set_args(0, arguments).unwrap();
    assert_refused(launch(&reverse, 4, 2), &["local memory"]);
}

#[test]
fn a_failed_build_gives_its_log() {
    let Some(manager) = manager() else { return };
    let error = manager
        .build("\n\n__kernel void f(void) { oops; }", "")
        .unwrap_err();
    let Some(ClError::Build { name, log, .. }) = ClError::find(&error) else {
        panic!("{error}");
    };
    assert_eq!(*name, "CL_BUILD_PROGRAM_FAILURE");
    assert!(log.contains(":3:") && log.contains("oops"), "{log}");
    assert_refused(
        manager.build(SOURCE, "-no-such-option"),
        &["clBuildProgram"],
    );
    assert_refused(manager.build("\0", ""), &["NUL"]);
    assert_refused(manager.build(SOURCE, "\0"), &["NUL"]);
}

#[test]
fn an_unknown_kernel_lists_the_known_ones() {
    let Some(manager) = manager() else { return };
    let program = manager.build(SOURCE, "").unwrap();
    assert_refused(program.kernel("ad"), &["`ad`", "add, fixed, reverse"]);
    assert_refused(
        manager.build("", "").unwrap().kernel("f"),
        &["unknown kernel"],
    );
}

#[test]
fn threads_share_a_manager() {
    let Some(manager) = manager() else { return };
    std::thread::scope(|scope| {
        for step in [1f32, 2.0, 3.0, 4.0] {
            let manager = &manager;
            scope.spawn(move || {
                let x = manager.buffer_from(&[0f32; 64]).unwrap();
                let mut add = kernel(manager, "add");
                for round in 0..200 {
                    let arguments = (&x, None::<&Buffer<f32>>, step * round as f32);
                    add.set_args(0, arguments).unwrap();
                    launch(&add, 64, 16).unwrap();
                }
                assert_eq!(x.read(..).unwrap(), [step * 19900.0; 64]);
            });
        }
    });
}

#[test]
fn two_managers_launch_one_slow_kernel_at_different_sizes() {
    let source = "__kernel void count(volatile __global uint *x) {
        for (uint i = 0; i < 50000000; i++) x[get_global_id(0)]++;
    }";
    let Some(first) = manager() else { return };
    let kernels = [first, manager().unwrap()].map(|manager| {
        let x = manager.buffer_from(&[0u32; 64]).unwrap();
        let mut count = manager.build(source, "").unwrap().kernel("count").unwrap();
        count.set_arg(0, &x).unwrap();
        (count, x)
    });
    for round in 1..=4 {
        launch(&kernels[0].0, 1, 1).unwrap();
        // PoCL 5 aborts if the wider launch starts while this one is running.
        std::thread::sleep(std::time::Duration::from_millis(5));
        launch(&kernels[1].0, round, 1).unwrap();
        for (_, x) in &kernels {
            assert_eq!(x.read(..1).unwrap(), [50000000 * round as u32]);
        }
    }
}

#[test]
fn the_tuner_launches_every_candidate_and_a_required_size_wins() {
    let Some(manager) = manager() else { return };
    let mut fixed = kernel(&manager, "fixed");
    let size = fixed.launch_limits().preferred_work_size(1001).unwrap();
    assert_eq!((size.global, size.local), (1004, 4));
    let x = manager.buffer::<f32>(1024).unwrap();
    fixed.set_arg(0, &x).unwrap();
    let launch_at = |kernel: &mut Kernel, size: WorkSize| launch(kernel, size.global, size.local);
    assert_eq!(fixed.tune(1001, launch_at).unwrap(), size);

    x.fill(0.0).unwrap();
    let mut add = kernel(&manager, "add");
    add.set_args(0, (&x, None::<&Buffer<f32>>, 1f32)).unwrap();
    let candidates = add.launch_limits().candidates(1024).unwrap();
    assert!(candidates.contains(&add.tune(1024, launch_at).unwrap()));
    assert_eq!(x.read(..).unwrap(), [4.0 * candidates.len() as f32; 1024]);
}

#[test]
fn maths_options_reach_the_compiler() {
    let Some(manager) = manager() else { return };
    let source = "__kernel void relaxed(__global uint *x) {
        #ifdef __FAST_RELAXED_MATH__
        *x = 1;
        #endif
    }";
    let all = "mad,no-signed-zeros,unsafe,finite,fast-relaxed,native";
    for (list, expected) in [("", 0), ("mad,no-signed-zeros", 0), (all, 1)] {
        let options: MathOptions = list.parse().unwrap();
        assert_eq!(
            (options.to_string(), options.is_exact()),
            (list.to_owned(), list.is_empty())
        );
        let program = manager.build(source, &options.compiler_flags()).unwrap();
        let x = manager.buffer_from(&[0u32]).unwrap();
        let mut relaxed = program.kernel("relaxed").unwrap();
        relaxed.set_arg(0, &x).unwrap();
        launch(&relaxed, 1, 1).unwrap();
        assert_eq!(x.read(..).unwrap(), [expected]);
    }
    assert_refused(
        "mad,fast".parse::<MathOptions>(),
        &["`fast`", "fast-relaxed"],
    );
}
