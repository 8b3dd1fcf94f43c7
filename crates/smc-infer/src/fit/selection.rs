//! A fit cut down to some of its quantities, for a table or a picture.

use ndarray::{Axis, concatenate};

use super::result::Fit;

fn pick<T: Clone>(all: &[T], places: &[usize]) -> Vec<T> {
    places.iter().filter_map(|&k| all.get(k).cloned()).collect()
}

impl Fit {
    /// With only the quantities that are `wanted`. A posterior's derived ones then count as parameters.
    #[doc(hidden)]
    pub fn showing(&self, wanted: impl Fn(&str) -> bool) -> Self {
        let (mut fit, mut derived) = (self.clone(), self.derived.clone());
        if fit.maximum.is_none() {
            fit.names.append(&mut derived.names);
            fit.marginals.append(&mut derived.marginals);
            fit.convergence.append(&mut derived.convergence);
            let both = concatenate(Axis(2), &[self.draws.view(), derived.draws.view()]);
            fit.draws = both.expect("each draw has its derived quantities");
        }
        let [kept, functions] = [&fit.names, &derived.names]
            .map(|names| Vec::from_iter((0..names.len()).filter(|&k| wanted(&names[k]))));
        (fit.names, fit.marginals) = (pick(&fit.names, &kept), pick(&fit.marginals, &kept));
        (fit.convergence, fit.draws) = (
            pick(&fit.convergence, &kept),
            fit.draws.select(Axis(2), &kept),
        );
        derived.names = pick(&derived.names, &functions);
        derived.draws = derived.draws.select(Axis(2), &functions);
        fit.derived = derived;
        if let Some(maximum) = &mut fit.maximum {
            maximum.estimate = pick(&maximum.estimate, &kept);
            maximum.derived = pick(&maximum.derived, &functions);
            maximum.on_bound = pick(&maximum.on_bound, &kept);
            maximum.on_ridge = pick(&maximum.on_ridge, &kept);
            maximum.acts_only_at_start = pick(&maximum.acts_only_at_start, &kept);
            (maximum.traces.iter_mut())
                .for_each(|trace| trace.values = trace.values.select(Axis(1), &kept));
        }
        fit
    }
}
