//! A model's functions of its parameters, at a fit's draws.

use ndarray::{Array1, Array3, ArrayView2, ArrayView3, Axis};
use smc_core::graph::Evaluator;
use smc_core::{Precision, Result, memory};
use smc_model::StateSpaceModel;

use super::coordinate::given;
use crate::convergence::{Convergence, mean_size};
use crate::marginal::Marginal;
use crate::warning::Warning;

/// Beyond this, a sum of squares could overflow.
const LARGEST: f64 = 1e140;

#[derive(Clone, Debug, Default)]
pub(super) struct DerivedQuantities {
    pub names: Vec<String>,
    /// By chain, iteration and quantity.
    pub draws: Array3<f64>,
    pub marginals: Vec<Marginal>,
    pub convergence: Vec<Convergence>,
}

impl DerivedQuantities {
    /// At the `draws` of the parameters of these `names`, with the model's values of the others. A warning
    /// takes the place of each quantity that is not finite at every draw.
    pub fn at(
        model: &StateSpaceModel,
        names: &[String],
        draws: ArrayView3<f64>,
    ) -> Result<(Self, Vec<Warning>)> {
        let fitted = names.iter().map(|name| model.parameter_index(name));
        let fitted: Vec<usize> = fitted.collect::<Result<_>>()?;
        let (names, program) = model.functions_of(&fitted)?;
        let (chains, iterations, _) = draws.dim();
        memory::check_host(16 * (chains * iterations) as u128 * names.len() as u128)?;
        let mut all = Array3::zeros((chains, iterations, names.len()));
        let mut parameters = model.parameter_values(Precision::F64)?;
        let mut evaluator = Evaluator::<f64>::new(&program, program.roots());
        for (draw, mut row) in draws.rows().into_iter().zip(all.rows_mut()) {
            (fitted.iter().zip(draw)).for_each(|(&index, &value)| parameters[index] = value);
            evaluator.run(given(&parameters, |_| f64::NAN));
            let roots = &program.outputs().summaries;
            (row.iter_mut().zip(roots)).for_each(|(value, &root)| *value = evaluator.get(root));
        }
        let is_finite = |&k: &usize| all.index_axis(Axis(2), k).iter().all(|x| x.abs() < LARGEST);
        let (kept, undefined): (Vec<usize>, Vec<usize>) = (0..names.len()).partition(is_finite);
        let warning = |k: usize| Warning::UndefinedQuantity {
            name: names[k].clone(),
        };
        let derived = Self {
            names: kept.iter().map(|&k| names[k].clone()).collect(),
            draws: Array3::from_shape_fn(
                (chains, iterations, kept.len()),
                |(chain, iteration, k)| all[[chain, iteration, kept[k]]],
            ),
            ..Self::default()
        };
        Ok((derived, undefined.into_iter().map(warning).collect()))
    }

    /// Takes the draws as Markov chains.
    pub fn summarise_chains(&mut self) {
        self.summarise(mean_size);
        self.convergence = self
            .draws
            .axis_iter(Axis(2))
            .map(|chains| Convergence::of(chains))
            .collect();
    }

    /// Takes the draws as a sample of this effective size.
    pub fn summarise_sample(&mut self, effective_size: f64) {
        self.summarise(|_| effective_size);
    }

    fn summarise(&mut self, effective_size: impl Fn(ArrayView2<f64>) -> f64) {
        let marginal = |(name, chains): (&String, ArrayView2<f64>)| {
            let values = Array1::from_iter(chains.iter().copied());
            let weights = Array1::from_elem(values.len(), 1.0 / values.len() as f64);
            Marginal {
                effective_size: effective_size(chains),
                ..Marginal::new(name, values.view(), weights.view(), None)
            }
        };
        self.marginals = (self.names.iter().zip(self.draws.axis_iter(Axis(2))))
            .map(marginal)
            .collect();
    }
}
