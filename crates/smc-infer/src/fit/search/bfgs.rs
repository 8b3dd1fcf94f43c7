//! One run of argmin's BFGS, with Moré and Thuente's line search. Both use only arithmetic and square roots,
//! so their bits are the same on every host.

use std::cell::RefCell;

use argmin::core::{CostFunction, Executor, Gradient};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::{BFGS, LBFGS};
use smc_core::{Error, Result};

use super::surface;
use crate::fit::likelihood::Likelihood;

type Attempt<T> = std::result::Result<T, argmin::core::Error>;

/// The step of a central difference, in widths.
const DIFFERENCE: f64 = 1e-4;
/// The cost is level beyond this fall in the log-likelihood for each unit, since the line search needs it finite.
const DEEPEST: f64 = 1e4;
const GRADIENT_TOLERANCE: f64 = 1e-6;
const COST_TOLERANCE: f64 = 1e-12;
/// A run may take this many gradients, and this many more for each axis.
const MOST_GRADIENTS: [usize; 2] = [60, 20];

/// A step of BFGS costs the cube of the axes, so beyond this many it keeps only some earlier steps. It then takes
/// few, since a panel's units soon need their widths measured again.
const MOST_DENSE: usize = 32;
const MEMORY: usize = 20;
const LIMITED_STEPS: u64 = 30;

/// The fall in the log-likelihood from the `origin`, as a function of a step along each axis in its width.
struct Descent<'a> {
    likelihood: &'a mut Likelihood,
    origin: (&'a [f64], f64),
    axes: &'a [(usize, f64)],
    /// Each new highest point, with its height.
    records: Vec<(Vec<f64>, f64)>,
    /// The last steps that were asked about, with their cost and its gradient.
    last: (Vec<f64>, f64, Vec<f64>),
    gradients_left: usize,
}

impl Descent<'_> {
    fn visit(&mut self, steps: &[f64]) -> Attempt<()> {
        if self.last.0 == steps {
            return Ok(());
        } else if self.gradients_left == 0 || steps.iter().any(|step| !step.is_finite()) {
            return Err(argmin::core::Error::msg("the run is over"));
        }
        self.gradients_left -= 1;
        let deepest = DEEPEST * self.likelihood.series.len() as f64;
        let (mut free, start) = (self.origin.0.to_vec(), self.origin.1);
        (self.axes.iter().zip(steps)).for_each(|(&(k, width), step)| free[k] += width * step);
        let either_side = |&(k, width): &(usize, f64)| {
            [-DIFFERENCE, DIFFERENCE].map(|step| (k, free[k] + step * width))
        };
        let here = surface::probe(self.likelihood, [free.clone()], 1)?[0];
        let (height, moves) = (
            here.value,
            Vec::from_iter(self.axes.iter().flat_map(either_side)),
        );
        let slope = |sides: &[surface::Fall]| match [sides[0].value, sides[1].value] {
            _ if start - height >= deepest => 0.0,
            [below, above] if (above - below).is_finite() => (above - below) / (2.0 * DIFFERENCE),
            // Beside values at which the model fails, only a slope away from them can be followed.
            [below, above] => ((-below).max(0.0) - (-above).max(0.0)) / DIFFERENCE,
        };
        let gradient = surface::falls(self.likelihood, (&free, here), &moves, 1)?
            .chunks(2)
            .map(slope)
            .collect();
        self.last = (steps.to_vec(), (start - height).min(deepest), gradient);
        if height > self.records.last().map_or(start, |record| record.1) {
            self.records.push((free, height));
        }
        Ok(())
    }
}

struct Problem<'a, 'b>(&'a RefCell<Descent<'b>>);

impl CostFunction for Problem<'_, '_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, steps: &Vec<f64>) -> Attempt<f64> {
        let mut descent = self.0.borrow_mut();
        descent.visit(steps).map(|()| descent.last.1)
    }
}

impl Gradient for Problem<'_, '_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, steps: &Vec<f64>) -> Attempt<Vec<f64>> {
        let mut descent = self.0.borrow_mut();
        descent.visit(steps).map(|()| descent.last.2.clone())
    }
}

/// Climbs from the `origin` and its height along the `axes`, each of which comes with its width. It gives
/// each new highest point and its height.
pub(super) fn climb(
    likelihood: &mut Likelihood,
    origin: (&[f64], f64),
    axes: &[(usize, f64)],
) -> Result<Vec<(Vec<f64>, f64)>> {
    let size = axes.len();
    let descent = RefCell::new(Descent {
        likelihood,
        origin,
        axes,
        records: Vec::new(),
        last: Default::default(),
        gradients_left: MOST_GRADIENTS[0] + MOST_GRADIENTS[1] * size,
    });
    let run = || -> Attempt<()> {
        let most = descent.borrow().gradients_left as u64;
        if size > MOST_DENSE {
            let solver = LBFGS::new(MoreThuenteLineSearch::new(), MEMORY)
                .with_tolerance_grad(GRADIENT_TOLERANCE)?
                .with_tolerance_cost(COST_TOLERANCE * size as f64)?;
            let executor = Executor::new(Problem(&descent), solver).configure(|state| {
                state
                    .param(vec![0.0; size])
                    .max_iters(most.min(LIMITED_STEPS))
            });
            return executor.ctrlc(false).run().map(drop);
        }
        let solver = BFGS::new(MoreThuenteLineSearch::new())
            .with_tolerance_grad(GRADIENT_TOLERANCE)?
            .with_tolerance_cost(COST_TOLERANCE)?;
        let unit = |row| Vec::from_iter((0..size).map(|column| f64::from(row == column)));
        let identity = Vec::from_iter((0..size).map(unit));
        let executor = Executor::new(Problem(&descent), solver).configure(|state| {
            state
                .param(vec![0.0; size])
                .inv_hessian(identity)
                .max_iters(most)
        });
        executor.ctrlc(false).run().map(drop)
    };
    // A line search that gives up has still left its records, from which the caller begins afresh.
    match run().map_err(argmin::core::Error::downcast::<Error>) {
        Err(Ok(failure)) => Err(failure),
        _ => Ok(descent.into_inner().records),
    }
}
