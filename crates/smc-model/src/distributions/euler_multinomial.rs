//! The exits from a compartment in one Euler step.

use super::multinomial::share_out;
use super::{Binomial, Distribution, Draws, Multinomial, Requirement};
use crate::{Condition, IntoReal, Real, Support};

/// How many of `n` individuals leave by each of `K` exits during a time `dt`, as pomp's
/// `reulermultinom` has it. Each leaves with probability 1 - exp(-(sum of the rates) `dt`), by an exit
/// chosen in proportion to its rate. The others stay, and are not among the counts.
///
/// ```
/// use smc_model::{EulerMultinomial, ModelBuilder, Real};
///
/// fn still_infectious(m: &ModelBuilder, infectious: Real) -> Real {
///     let [recovered, died] = m.draw(EulerMultinomial::new(infectious, [0.1, 0.01], 1.0));
///     infectious - recovered - died
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct EulerMultinomial<const K: usize> {
    n: Real,
    rates: [Real; K],
    dt: Real,
}

impl<const K: usize> EulerMultinomial<K> {
    /// `n` must be a whole number, and it, the rates and `dt` must be 0 or more.
    pub fn new(n: impl IntoReal, rates: [impl IntoReal; K], dt: impl IntoReal) -> Self {
        Self {
            n: n.into(),
            rates: rates.map(Into::into),
            dt: dt.into(),
        }
    }

    fn total_rate(&self) -> Real {
        self.rates.iter().sum()
    }

    fn chance_of_leaving(&self) -> Real {
        -(self.total_rate() * -self.dt).exp_m1()
    }
}

impl<const K: usize> Distribution for EulerMultinomial<K> {
    type Value = [Real; K];

    fn name(&self) -> &str {
        "EulerMultinomial"
    }

    fn support(&self) -> Support {
        Support::Count
    }

    fn requirements(&self) -> Vec<Requirement> {
        let rates = self
            .rates
            .map(|rate| Requirement::non_negative("rate", rate));
        let dt = Requirement::non_negative("dt", self.dt);
        [&Requirement::trials(self.n)[..], &rates, &[dt]].concat()
    }

    fn raw_draw(&self, draws: &Draws) -> [Real; K] {
        let leaving = Binomial::new(self.n, self.chance_of_leaving()).raw_draw(draws);
        let exits = share_out(leaving, &self.rates, draws);
        std::array::from_fn(|k| exits[k])
    }

    fn raw_log_density(&self, x: &[Real; K]) -> Real {
        self.raw_marginal_log_density(x, &[false.into(); K])
    }

    /// Those who stay are one more category of a multinomial, whose count is missing.
    fn raw_marginal_log_density(&self, x: &[Real; K], missing: &[Condition]) -> Real {
        let total = self.total_rate();
        let per_rate = total.gt(0.0).pick(self.chance_of_leaving() / total, 0.0);
        let chances = self.rates.iter().map(|rate| rate * per_rate);
        let all = Multinomial::new(self.n, chances.chain([(total * -self.dt).exp()]));
        all.raw_marginal_log_density(
            &[&x[..], &[f64::NAN.into()]].concat(),
            &[missing, &[true.into()]].concat(),
        )
    }
}
