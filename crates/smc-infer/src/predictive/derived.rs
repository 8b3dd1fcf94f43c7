//! Works out the derived quantities along paths, whichever filter or backend drew their states.

use ndarray::{ArrayView2, ArrayViewMut3};
use smc_core::graph::{Evaluator, Op};
use smc_core::{Error, Result};
use smc_model::StateSpaceModel;
use smc_model::derive::Outputs;

/// Fills the columns of `values` that follow the states. It is by path, row and quantity, and its first row
/// has the number `first_row`. The paths are shared equally, and in order, among the rows of `parameters`.
///
/// `observed` is where the paths' own observations start, if they stand in for those of the `series`.
pub(super) fn fill(
    model: &StateSpaceModel,
    mut values: ArrayViewMut3<f64>,
    parameters: ArrayView2<f64>,
    (series, first_row): (ArrayView2<f64>, usize),
    observed: Option<usize>,
) -> Result<()> {
    let (states, names) = (model.state_names().len(), model.reported_names());
    if names.len() == states {
        return Ok(());
    }
    let program = model.derive(|open| {
        let outputs = Outputs {
            summaries: open.reported(&open.columns()).split_off(states),
            ..Outputs::default()
        };
        outputs.cut()
    })?;
    let mut sources = vec![None; series.ncols()];
    for (k, name) in model.observation_names().iter().enumerate() {
        if let Some(entry) = model.layout().entry_of(name) {
            sources[entry] = observed.map(|first| first + k);
        }
    }
    let mut evaluator = Evaluator::<f64>::new(&program, program.roots());
    let each = values.dim().0 / parameters.nrows();
    for (index, mut path) in values.outer_iter_mut().enumerate() {
        for (row, mut point) in path.outer_iter_mut().enumerate() {
            evaluator.run(|op| match op {
                Op::Column(k) => point[k as usize],
                Op::Parameter(k) => parameters[[index / each, k as usize]],
                Op::Series(k) => {
                    sources[k as usize].map_or(series[[row, k as usize]], |k| point[k])
                }
                Op::Step => (first_row + row) as f64,
                _ => f64::NAN,
            });
            for (k, &root) in (states..).zip(&program.outputs().summaries) {
                point[k] = evaluator.get(root);
                if !point[k].is_finite() {
                    return Err(Error::summary(first_row + row, &names[k]));
                }
            }
        }
    }
    Ok(())
}
