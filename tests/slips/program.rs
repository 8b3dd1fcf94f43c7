//! A program full of slips. What rustc must say of a line follows its `//~`, and the other lines
//! must compile.

use smc::prelude::*;

fn comparisons(x: Real, y: Real) {
    let _ = if x > 0.0 { x } else { y }; //~ SelectInsteadOfIf
    let _ = x == y; //~ UseLtGtOrEq
    let _ = if x.gt(0.0) { x } else { y }; //~ expected `bool`, found `Condition`
}

fn states(m: &ModelBuilder, x: State, rho: Real) {
    let _ = Normal::new(x, 1.0); //~ `state.previous()`
    let _ = rho * x; //~ `state.previous()`
    let _ = x * rho; //~ CallPrevious
    let _ = 0.9 * x; //~ `state.previous()`
    let _ = x - 1.0; //~ CallPrevious
    let _ = -x; //~ CallPrevious
    m.transition(x, x); //~ `state.previous()`
}

fn integers(m: &ModelBuilder, x: Real, count: usize) {
    let _ = Normal::new(0, 1); //~ `2.0`, not `2`
    let _ = x * 2; //~ `2.0`, not `2`
    let _ = 2 * x; //~ `2.0`, not `2`
    let _ = 1 - x; //~ `2.0`, not `2`
    let _ = x.max(0); //~ `2.0`, not `2`
    let _ = x / count; //~ `n as f64`
    let _ = m.state("s", 990); //~ `2.0`, not `2`
    m.repeat(4, x, |_, x| x); //~ `2.0`, not `2`
    m.parameter("k", 500); //~ float literal
}

fn plain_numbers(m: &ModelBuilder, x: Real) {
    let _ = 2.0_f64.powf(x); //~ expected `f64`, found `Real`
    m.repeat(4.0, 0.0, |_, x| x); //~ `Real::from(0.0)`
    m.repeat(4.0, (x, x), |_, pair| pair); //~ an array in place of a tuple
    let _ = m.state("v", [0.0, 0.0]); //~ `[0.0, 0.0].map(Real::from)`
}

fn distributions(m: &ModelBuilder, x: Real, state: State, model: &mut StateSpaceModel) {
    m.observe("y", x); //~ such as `Normal::new(mean, sd)`
    m.observe("y", |y: Real| -y * y); //~ `m.log_weight(term)`
    m.transition(state, |x: Real| x + 1.0); //~ `state.previous()`
    let _ = x + Normal::new(0.0, 1.0); //~ `m.draw(distribution)`
    let _ = model.set_prior("rho", 0.5); //~ `smc::Distribution` is not implemented
}

fn data(filter: ParticleFilter, engine: Engine, read: smc::Result<Vec<f64>>) {
    let _ = filter.run(&engine, &vec![1, 2, 3]); //~ `n as f64`
    let _ = filter.run(&engine, &[1_u32, 2, 3]); //~ `n as f64`
    let _ = filter.run(&engine, &vec![vec![1.0, 2.0]]); //~ `Vec<[f64; N]>`
    let _ = filter.run(&engine, &vec![Some(1.0), None]); //~ `f64::NAN`
    let _ = filter.run(&engine, &read); //~ `?`
}

fn building() {
    let model = StateSpaceModel::build(|m| m.observe("y", Normal::new(0.0, 1.0))); //~ semicolon
    let _ = ParticleFilter::new(&model); //~ found `&Result<StateSpaceModel, Error>`
}

fn right(xs: &mut [Real], x: Real, count: i32) -> Real {
    // The impls in `slips.rs` must not capture these calls.
    xs.iter_mut().for_each(|x| *x = x.lt(0.0).select(0.0, *x));
    let zeros: Real = xs.iter().map(|x| x.eq(0.0)).sum();
    let [half, _]: [Real; 2] = [0.5.into(), Real::from(&2.0)];
    (2.0 * x).exp() + (1.0 - &half).ln() * f64::from((2 * count).pow(2)) + zeros
}
