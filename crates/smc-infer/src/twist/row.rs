//! One stage's twist as entries of the series: the host writes them, and the step reads them.

use smc_engine::Matrix;
use smc_model::Real;

use super::dense::Dense;

/// How the states respond to the normal draws, which decides how much the host can work out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loading {
    /// The start, whose mean is the same for all particles too.
    Start,
    /// The same for all particles.
    Shared,
    /// It depends on the previous state.
    Varying,
}

/// The sizes of one part of a model. Its *outcome* is the new state, then the `extras`.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub states: usize,
    /// The normal draws that are twisted.
    pub draws: usize,
    /// What the observation reads besides the new state, by its place among the previous state and
    /// then the draws.
    pub extras: Vec<usize>,
    pub loading: Loading,
}

/// The function u ↦ `slope`' u - u' `curvature` u / 2.
#[derive(Clone, Debug)]
pub(super) struct Quadratic {
    pub slope: Vec<f64>,
    pub curvature: Dense,
}

impl Quadratic {
    pub fn zero(size: usize) -> Self {
        Self {
            slope: vec![0.0; size],
            curvature: Dense::zeros(size, size),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.slope.fill(0.0);
        self.curvature.clear();
    }
}

/// What a sweep has found for a stage. The quadratics are in the outcome less `centre`.
pub(super) struct Found<'a> {
    pub centre: &'a [f64],
    /// The twisted draws are `shift` + `gain` × (the outcome's mean - `centre`) + `root`' × fresh ones.
    pub shift: &'a [f64],
    pub gain: &'a Dense,
    pub root: &'a Dense,
    /// Approximates the log-density of this stage's data and all later ones.
    pub from_now: &'a Quadratic,
    /// Approximates the log-density of the later stages' data.
    pub later: Option<&'a Quadratic>,
}

/// The law of the twisted draws, as a step reads it. [`Found`] explains the fields.
pub(super) enum Proposal {
    Solved {
        shift: Vec<Real>,
        root: Matrix<Real>,
        gain: Matrix<Real>,
    },
    Unsolved {
        slope: Matrix<Real>,
        curvature: Matrix<Real>,
    },
}

pub(super) struct TracedRow {
    pub centre: Vec<Real>,
    pub proposal: Proposal,
    /// The look-ahead's coefficients: for each state, that of itself and then those of its products
    /// with the states up to it.
    pub later: Vec<Real>,
}

fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

impl Shape {
    #[inline]
    pub fn outcome(&self) -> usize {
        self.states + self.extras.len()
    }

    pub fn width(&self, looks_ahead: bool) -> usize {
        let (draws, outcome) = (self.draws, self.outcome());
        let proposal = match self.loading {
            Loading::Start => draws + triangle(draws),
            Loading::Shared => draws + triangle(draws) + draws * outcome,
            Loading::Varying => outcome + triangle(outcome),
        };
        outcome + proposal + usize::from(looks_ahead) * (self.states + triangle(self.states))
    }

    #[inline]
    pub fn write(&self, found: &Found, row: &mut [f64]) {
        let mut slots = row.iter_mut();
        let mut put = |numbers: &[f64], factor: f64| {
            (numbers.iter().zip(&mut slots)).for_each(|(number, slot)| *slot = factor * number);
        };
        put(found.centre, 1.0);
        let (vector, matrix, size) = match self.loading {
            Loading::Varying => {
                let Quadratic { slope, curvature } = found.from_now;
                (&slope[..], curvature, self.outcome())
            }
            _ => (found.shift, found.root, self.draws),
        };
        put(&vector[..size], 1.0);
        (0..size).for_each(|i| put(&matrix.row(i)[..=i], 1.0));
        if self.loading == Loading::Shared {
            put(&found.gain.entries, 1.0);
        }
        if let Some(Quadratic { slope, curvature }) = found.later {
            for i in 0..self.states {
                put(&slope[i..=i], 1.0);
                put(&curvature.row(i)[..i], -1.0);
                put(&curvature.row(i)[i..=i], -0.5);
            }
        }
    }

    /// The entries under which the step is the bootstrap filter's.
    pub fn write_untwisted(&self, row: &mut [f64]) {
        row.fill(0.0);
        if self.loading != Loading::Varying {
            (1..=self.draws).for_each(|i| row[self.outcome() + self.draws + triangle(i) - 1] = 1.0);
        }
    }

    pub fn read(&self, row: &[Real]) -> TracedRow {
        let (draws, outcome) = (self.draws, self.outcome());
        let mut rest = row;
        let mut take = |count: usize| {
            let taken;
            (taken, rest) = rest.split_at(count);
            taken
        };
        let centre = take(outcome).to_vec();
        let proposal = if self.loading == Loading::Varying {
            let (slope, lower) = (take(outcome), take(triangle(outcome)));
            let entry = |i: usize, j: usize| lower[triangle(i.max(j)) + i.min(j)];
            Proposal::Unsolved {
                slope: Matrix::vector(slope),
                curvature: Matrix::from_fn(outcome, outcome, entry),
            }
        } else {
            let (shift, lower) = (take(draws).to_vec(), take(triangle(draws)));
            let columns = usize::from(self.loading == Loading::Shared) * outcome;
            let gain = take(draws * columns);
            let entry = |i: usize, j: usize| match j <= i {
                true => lower[triangle(i) + j],
                false => 0.0.into(),
            };
            Proposal::Solved {
                shift,
                root: Matrix::from_fn(draws, draws, entry),
                gain: Matrix::from_fn(draws, columns, |i, j| gain[i * columns + j]),
            }
        };
        TracedRow {
            centre,
            proposal,
            later: rest.to_vec(),
        }
    }
}
