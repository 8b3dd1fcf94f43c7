//! Populations moved by hand-written kernels.
#![allow(unsafe_code)]

mod library;

use std::cell::RefCell;

use smc::cl::{
    ClError, Fixed, InitializeCL, Layout, MonitorEvalCL, MoveCL, OpenCl, PathEvalCL, StateCL,
    Struct,
};
use smc::ndarray::arr2;
use smc::prelude::*;
use smc::{Error, Move};

use crate::sampler::{
    TEMPERATURES, assert_model_parts_give_the_filters_bits, assert_tempering_is_right,
};
use crate::support::{PRECISIONS, assert_refused, opencl};

const SOURCE: &str = include_str!("tests.cl");

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Tagged {
    x: f32,
    founder: u32,
    twice_founder: u32,
}

pub fn tagged() -> Struct<Tagged> {
    Struct::named("Tagged")
}

pub fn try_build<L: Layout>(
    state: &mut StateCL<L>,
    source: &str,
    options: &str,
) -> smc::Result<()> {
    // SAFETY: the tests' kernels stay within the components and buffers that the tests give them.
    unsafe { state.build(source, options) }
}

pub fn built<L: Layout>(
    opencl: &OpenCl,
    filters: usize,
    particles: usize,
    layout: L,
) -> StateCL<L> {
    let mut state = StateCL::batch(opencl, filters, particles, layout).unwrap();
    try_build(&mut state, SOURCE, "").unwrap();
    state
}

/// Has run `iterations` of the sampler that [`assert_tempering_is_right`] describes.
pub fn tempered<L: Layout + 'static>(
    state: StateCL<L>,
    iterations: usize,
) -> SequentialSampler<'static, StateCL<L>> {
    let exponent = |iteration: usize| iteration as f64 / TEMPERATURES as f64;
    let opencl = state.opencl().clone();
    let start = InitializeCL::new("start").work_group_size(32);
    let mut sampler = SequentialSampler::new(state, start)
        .ess_threshold(1.0)
        .seed(1);
    sampler.add_move(MoveCL::new("temper"));
    sampler.add_mcmc_move(
        MoveCL::new("walk").arguments_by(move |iteration| (opencl.fp(exponent(iteration)),)),
    );
    sampler.add_monitor(["x"], When::AfterMcmc, MonitorEvalCL::new("value"));
    sampler.set_path(PathEvalCL::new("integrand", exponent));
    sampler.initialize().unwrap();
    sampler.iterate(iterations).unwrap();
    sampler
}

#[test]
fn costly_tempering_gives_the_closed_forms_on_threads_that_share_a_manager() {
    let Some(opencl) = opencl() else { return };
    std::thread::scope(|scope| {
        for precision in [PRECISIONS; 2].concat() {
            let opencl = opencl.clone().with_precision(precision);
            scope.spawn(move || {
                let sampler = tempered(built(&opencl, 40, 2500, 1), TEMPERATURES);
                assert_tempering_is_right(sampler.histories());
            });
        }
    });
}

#[test]
fn costly_structs_are_resampled_whole_and_within_their_filter() {
    let Some(opencl) = opencl() else { return };
    let mut sampler = tempered(built(&opencl, 40, 2500, tagged()), TEMPERATURES);
    assert_tempering_is_right(sampler.histories());
    let state = sampler.particles();
    let mut last = state.read(39).unwrap();
    assert!(
        last.iter()
            .all(|particle| particle.twice_founder == 2 * particle.founder)
    );
    assert!(last.is_sorted_by_key(|particle| particle.founder));
    assert!(
        last.windows(2)
            .any(|pair| pair[0].founder == pair[1].founder)
    );

    last.reverse();
    state.write(1, &last).unwrap();
    assert_eq!(state.read(1).unwrap(), last);
    assert_refused(state.write(1, &last[1..].to_vec()), &["2499 for 2500"]);
    assert_refused(state.read(40), &["filter"]);
}

#[test]
fn a_struct_of_the_wrong_size_or_name_is_refused() {
    let Some(opencl) = opencl() else { return };
    let mut state = StateCL::new(&opencl, 10, Struct::<[f32; 4]>::named("Tagged")).unwrap();
    assert_refused(
        try_build(&mut state, SOURCE, ""),
        &["12 bytes on the device, but 16"],
    );
    for name in ["", "struct x", "a\n#define b"] {
        assert_refused(
            StateCL::new(&opencl, 10, Struct::<f32>::named(name)),
            &["identifier"],
        );
    }
    let huge = StateCL::new(&opencl, 1 << 30, Struct::<[f32; 4096]>::named("Huge"));
    assert!(matches!(huge, Err(Error::Memory { .. })));
}

#[test]
fn kernels_arguments_and_hooks_follow_the_iteration() {
    let Some(opencl) = opencl() else { return };
    let seen = RefCell::new(Vec::new());
    let note = |iteration: usize, state: &mut StateCL<Fixed<1>>| {
        seen.borrow_mut().push((iteration, state.read(0)?[2][0]));
        Ok(())
    };
    let start = InitializeCL::new("add")
        .arguments((opencl.fp(0.5),))
        .before(|_, state| state.write(0, &vec![[1.0], [2.0], [3.0]]));
    let mut sampler = SequentialSampler::new(built(&opencl, 1, 3, Fixed::<1>), start);
    let step = MoveCL::new(|iteration: usize| ["multiply", "add"][iteration % 2])
        .arguments_by(|iteration| (opencl.fp(iteration as f64),));
    sampler.add_move(step.before(note).after(note));
    sampler.initialize().unwrap();
    sampler.iterate(2).unwrap();
    assert_eq!(*seen.borrow(), [(1, 3.5), (1, 4.5), (2, 4.5), (2, 9.0)]);
}

#[test]
fn a_new_size_or_seed_builds_nothing() {
    let Some(opencl) = opencl() else { return };
    let opencl =
        OpenCl::from(smc::cl::Manager::with_cache(opencl.manager().device(), None).unwrap());
    let first = built(&opencl, 1, 10, 1);
    let sources = opencl.manager().sources();
    let mut second =
        SequentialSampler::new(built(&opencl, 3, 999, 1), InitializeCL::new("start")).seed(9);
    assert_eq!(opencl.manager().sources(), sources);
    assert!(first.program().is_some() && second.initialize().is_ok());
}

#[test]
fn tuning_leaves_the_states_alone() {
    let Some(opencl) = opencl() else { return };
    let mut state = built(&opencl, 1, 2, 1);
    state.write(0, &arr2(&[[1.0], [2.0]])).unwrap();
    let mut step = MoveCL::new("add").arguments((opencl.fp(10.0),));
    assert!(step.tune(1, &mut state).unwrap().global >= 2);
    step.apply(1, &mut state).unwrap();
    assert_eq!(state.read(0).unwrap(), arr2(&[[11.0], [12.0]]));
}

#[test]
fn mistakes_are_named() {
    let Some(opencl) = opencl() else { return };
    let mut state = StateCL::new(&opencl, 10, 1).unwrap();
    assert_refused(MoveCL::new("add").apply(1, &mut state), &["build"]);
    assert_refused(
        try_build(&mut state, SOURCE, "-cl-fast-relaxed-math"),
        &["with_math"],
    );
    let error = try_build(
        &mut state,
        "\n\n__kernel void k(SMC_PARAMETERS) { oops = 1; }",
        "",
    )
    .unwrap_err();
    assert!(matches!(ClError::find(&error), Some(ClError::Build { .. })));
    assert_refused::<()>(
        Err(error),
        &["CL_BUILD_PROGRAM_FAILURE", "kernels:3:", "oops"],
    );

    let mut state = built(&opencl, 1, 10, 1);
    let mut refuses = |mut step: MoveCL, parts| assert_refused(step.apply(1, &mut state), parts);
    refuses(
        MoveCL::new("absent"),
        &["unknown kernel `absent`", "walk"][..],
    );
    refuses(MoveCL::new("foreign"), &["SMC_PARAMETERS"]);
    refuses(MoveCL::new("add"), &["takes 5 arguments"]);
    refuses(MoveCL::new("add").arguments((1f32,)), &["amount", "f32"]);
    refuses(MoveCL::new("weigh_by").arguments((1f64,)), &["increments"]);
    refuses(MoveCL::new("temper").work_group_size(0), &["work size"]);
    assert_refused(state.write(0, &arr2(&[[1.0]])), &["shape"]);

    let mut sampler = SequentialSampler::new(state, InitializeCL::new("start"));
    sampler.add_monitor(
        ["x", "unwritten"],
        When::AfterMoves,
        MonitorEvalCL::new("value"),
    );
    assert_refused(sampler.initialize(), &["`unwritten`"]);
}

#[test]
fn costly_weights_collapse_and_nan_are_right_under_every_maths_option() {
    let Some(opencl) = opencl() else { return };
    for option in [
        "mad",
        "no-signed-zeros",
        "unsafe",
        "finite",
        "fast-relaxed",
        "native",
    ] {
        let opencl = opencl
            .clone()
            .with_precision(Precision::F32)
            .with_math(option.parse().unwrap());
        let weigh = |increments: [f64; 4]| {
            let (mut state, increments) = (built(&opencl, 1, 4, 1), opencl.fp_buffer(&increments)?);
            assert!(!state.backend().bit_identical);
            MoveCL::new("weigh_by")
                .arguments((&increments,))
                .apply(1, &mut state)?;
            Ok((state.log_normalizing_constants()?[0], state.ess()?[0]))
        };
        let never = f64::NEG_INFINITY;
        let (log_z, ess) = weigh([0.0, never, 0.0, never]).unwrap();
        assert!(
            (log_z + 2.0 + 2f64.ln()).abs() < 1e-6 && (ess - 2.0).abs() < 1e-6,
            "{option}"
        );
        assert!(
            matches!(weigh([never; 4]), Err(Error::Collapse { .. })),
            "{option}"
        );
        for invalid in [f64::NAN, f64::INFINITY] {
            let failed = weigh([0.0, 0.0, invalid, 0.0]);
            assert!(
                matches!(failed, Err(Error::Particle { particle: 2, .. })),
                "{option}"
            );
        }
    }
}

#[test]
fn a_model_moves_a_state_on_the_device_with_the_bits_of_the_cpu() {
    let Some(opencl) = opencl() else { return };
    assert_model_parts_give_the_filters_bits(StateCL::new(&opencl, 2500, 1).unwrap());
}
