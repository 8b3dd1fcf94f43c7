//! What Python's `tape.py` writes. Each instruction leaves its results in consecutive slots.

use serde::{Deserialize, Deserializer, de};

use super::laws::Law;

/// Its place in the user's source, its first slot, and what it does.
#[derive(Deserialize)]
pub struct Instruction(pub usize, pub usize, pub Op);

/// JSON has no infinities, so a constant comes as text.
#[derive(Clone, Copy)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map(Self)
            .map_err(de::Error::custom)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub enum Operand {
    Slot(usize),
    Constant(Number),
}

/// A function that a builder calls. Its arguments go to the slots from `first` on.
#[derive(Deserialize)]
pub struct Body {
    pub first: usize,
    pub code: Vec<Instruction>,
    pub results: Vec<Operand>,
}

/// How a state gets its value: from a distribution, or from some numbers with these dimensions.
#[derive(Deserialize)]
pub enum Source {
    Drawn(Law),
    Fixed(Vec<usize>, Vec<Operand>),
}

/// Each has the name and the arguments of the Rust call.
#[derive(Deserialize)]
pub enum Op {
    Call(String, Vec<Operand>),
    Powi(Operand, i32),
    Choose(Operand, Vec<Operand>),
    Dot(Vec<Operand>, Vec<Operand>),
    MatrixProduct(Vec<Operand>, Vec<Operand>),
    Cholesky(Vec<Operand>),
    PeriodicBsplineBasis(Operand, usize, usize, Number),
    RungeKutta(Vec<Operand>, [Operand; 3], Body),
    Gradient(Vec<Operand>, Body),
    /// A distribution's function of this name.
    OfLaw(String, Law, Vec<Operand>),
    /// It has the bounds' methods, with their arguments.
    Parameter(String, Number, Vec<(String, Number)>),
    Covariate(String),
    Observe(String, Law),
    LogWeight(Operand),
    Derived(String, Operand),
    Draw(Law),
    Row,
    Table(Vec<Number>),
    Get(usize, Operand),
    Repeat(Operand, Vec<Operand>, Body),
    #[serde(untagged)]
    StateSpace(StateSpaceOp),
    #[serde(untagged)]
    Bayes(BayesOp),
}

/// A `usize` is the slot of a state, a time or an interpolated covariate, unless a note says otherwise.
#[derive(Deserialize)]
pub enum StateSpaceOp {
    State(String, Source),
    Angle(String, Source),
    Named(String, Source),
    /// It has a length if it is an array.
    Accumulator(String, Option<usize>),
    Previous(usize),
    Initial(usize),
    Transition(usize, Source),
    TransitionFirst,
    DerivedAngle(String, Operand),
    Coupled(Operand),
    Propose(usize, Law),
    ProposeStart(usize, Law),
    LookAhead(Operand),
    TransitionDensity(Operand),
    Time(String),
    TimeSince(String, Number),
    TimeSinceDate(String, String),
    TimeWithLead(String, Number),
    InYears(usize),
    /// The function of this name of a time, or of an interpolated covariate.
    OfTime(String, usize),
    OfInterpolated(String, usize),
    TimeStep(String),
    SkipWeekends(bool),
    Interpolated(usize, String),
    Euler(usize, Number, Vec<Operand>, Body),
    /// These start with how deeply the sub-step's loop is nested.
    Dt(usize),
    At(usize, usize),
    StepOfTime(usize, Body),
    StepOfYearFraction(usize, Body),
}

#[derive(Deserialize)]
pub enum BayesOp {
    Unknown(String, UnknownPrior),
    Unknowns(String, Vec<UnknownPrior>),
    Factor(String),
    /// It has the slot of a factor.
    Effects(String, usize, UnknownPrior),
    Carry(Vec<Operand>, Body),
    ObserveHiddenMarkov(String, Vec<Operand>, Vec<Vec<Operand>>, Vec<Law>),
    ProposeMove(String, Vec<[Operand; 2]>, Operand),
}

#[derive(Deserialize)]
pub enum UnknownPrior {
    /// Its low end and its high end, of which at most one is given.
    Flat(Option<Number>, Option<Number>),
    Lkj(usize, Operand),
    Drawn(Law),
}
