//! What a check found.

use std::fmt;

/// The outcome of a [`Check`](super::Check). Its `Display` is one sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Comparison {
    /// Every bit of every particle, weight and estimate is the same.
    #[non_exhaustive]
    Identical {
        /// How many steps were compared.
        steps: usize,
    },
    /// The same bits were promised, and not delivered.
    Different(Difference),
    /// The same bits were not promised, so independent runs were compared.
    Statistical(StatisticalTest),
}

/// The first number that differs between two runs. Its fields count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The step.
    pub step: usize,
    /// The replicate, unless it is an estimate that pools them.
    pub replicate: Option<usize>,
    /// The particle, unless all particles agree and an estimate differs.
    pub particle: Option<usize>,
    /// A state's name, `log-weight`, or the estimate's name.
    pub component: String,
    /// Its value on the first backend.
    pub reference: f64,
    /// Its value on the second.
    pub candidate: f64,
}

/// A test of whether two sets of runs come from one distribution.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StatisticalTest {
    /// The chance of a gap this large if they do.
    pub p_value: f64,
    /// They are said to differ if the p-value is at most this.
    pub error_rate: f64,
    /// How many runs each side had.
    pub replicates: [usize; 2],
    /// How many quantities were compared.
    pub quantities: usize,
    /// The quantity with the largest gap.
    pub quantity: String,
    /// Its step, counted from 0.
    pub step: usize,
    /// Its median over the first side's runs.
    pub reference: f64,
    /// Its median over the second side's.
    pub candidate: f64,
}

impl Comparison {
    /// Whether no disagreement was found.
    pub fn agrees(&self) -> bool {
        match self {
            Self::Identical { .. } => true,
            Self::Different(_) => false,
            Self::Statistical(test) => test.p_value > test.error_rate,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Identical { steps } => {
                write!(
                    f,
                    "identical: every particle, weight and estimate, at all {steps} steps"
                )
            }
            Self::Different(first) => {
                write!(f, "different: first at step {}", first.step + 1)?;
                if let Some(replicate @ 1..) = first.replicate {
                    write!(f, ", replicate {replicate}")?;
                }
                if let Some(particle) = first.particle {
                    write!(f, ", particle {particle}")?;
                }
                let Difference {
                    component,
                    reference,
                    candidate,
                    ..
                } = first;
                write!(
                    f,
                    ", where `{component}` is {reference:?} against {candidate:?}"
                )
            }
            Self::Statistical(test) => {
                let StatisticalTest {
                    p_value,
                    error_rate,
                    quantities,
                    quantity,
                    ..
                } = test;
                let ([ours, theirs], step) = (test.replicates, test.step + 1);
                let verdict = if self.agrees() {
                    "consistent"
                } else {
                    "inconsistent"
                };
                write!(
                    f,
                    "{verdict}: p = {p_value:.2e} over {quantities} quantities of {ours} and \
                     {theirs} runs, with a false-alarm rate of {error_rate}; the largest gap is \
                     in the {quantity} at step {step}, with medians {:.6e} and {:.6e}",
                    test.reference, test.candidate
                )
            }
        }
    }
}
