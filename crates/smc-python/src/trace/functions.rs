//! The functions of `Real`s and `Condition`s, by their names in Rust.

use smc::{Condition, Real};

use super::replay::Slot;

/// None if there is no such function of so many arguments.
pub fn call(name: &str, arguments: &[Slot<'_>]) -> Option<Slot<'static>> {
    let (real, truth) = (
        |k: usize| arguments.get(k)?.real(),
        |k: usize| arguments.get(k)?.condition(),
    );
    macro_rules! methods {
        ($kind:ident $arguments:tt: $($method:ident)*) => {
            match name {
                $(stringify!($method) => return Some(Slot::$kind(Real::$method $arguments)),)*
                _ => {}
            }
        };
    }
    methods!(Real(real(0)?): abs sqrt cbrt floor ceil trunc round fract signum recip exp exp2 exp_m1 ln ln_1p log2 log10
        sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc ln_gamma wrap_angle);
    methods!(Real(real(0)?, real(1)?): powf copysign min max hypot atan2 rem_euclid);
    methods!(Real(real(0)?, real(1)?, real(2)?): mul_add clamp);
    methods!(Condition(real(0)?): is_nan is_finite);
    methods!(Condition(real(0)?, real(1)?): lt le gt ge eq ne);
    let condition = |condition: Condition| Some(Slot::Condition(condition));
    Some(Slot::Real(match name {
        "not" => return condition(!truth(0)?),
        "and" => return condition(truth(0)? & truth(1)?),
        "or" => return condition(truth(0)? | truth(1)?),
        "select" => truth(0)?.select(real(1)?, real(2)?),
        "neg" => -real(0)?,
        "add" => real(0)? + real(1)?,
        "sub" => real(0)? - real(1)?,
        "mul" => real(0)? * real(1)?,
        "div" => real(0)? / real(1)?,
        "rem" => real(0)? % real(1)?,
        _ => return None,
    }))
}
