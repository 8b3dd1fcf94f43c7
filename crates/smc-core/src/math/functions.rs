//! The table of functions that a graph may call. Both backends take their definitions from here.

use super::*;

/// Receives one function as a closure type of its own, so that a loop around it vectorises.
pub trait UnaryVisitor<A> {
    fn visit(self, function: impl Fn(A) -> A + Copy);
}

/// As [`UnaryVisitor`], for two arguments.
pub trait BinaryVisitor<A> {
    fn visit(self, function: impl Fn(A, A) -> A + Copy);
}

/// A graph holds truth values as 0 and 1.
#[inline(always)]
fn indicator<A: Arithmetic>(mask: A::Mask) -> A {
    A::select(mask, A::constant(1.0), A::constant(0.0))
}

#[inline(always)]
fn is_zero<A: Arithmetic>(x: A) -> A::Mask {
    x.equals(A::constant(0.0))
}

macro_rules! function_table {
    ($table:ident, $visitor:ident, $arguments:tt, $($variant:ident $name:literal => $body:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $table {
            $($variant,)*
        }

        impl $table {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The function's name in OpenCL C, after `smc_`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            #[inline(always)]
            pub fn accept<A: Arithmetic>(self, visitor: impl $visitor<A>) {
                match self {
                    $(Self::$variant => function_table!(@visit visitor, $arguments, $body),)*
                }
            }

            function_table!(@apply $arguments, $($variant => $body,)*);
        }
    };
    (@visit $visitor:ident, ($($argument:ident),*), $body:expr) => {
        $visitor.visit(#[inline(always)] |$($argument: A),*| $body)
    };
    (@apply ($($argument:ident),*), $($variant:ident => $body:expr,)*) => {
        #[inline(always)]
        pub fn apply<A: Arithmetic>(self, $($argument: A),*) -> A {
            match self {
                $(Self::$variant => $body,)*
            }
        }
    };
}

function_table! { Unary, UnaryVisitor, (x),
    Negate "negate" => -x,
    Abs "abs" => x.abs(),
    Sqrt "sqrt" => x.sqrt(),
    Floor "floor" => x.floor(),
    Exp "exp" => exp(x),
    RelativeWeight "relative_weight" => relative_weight(x),
    Ln "ln" => ln(x),
    ExpM1 "exp_m1" => exp_m1(x),
    Ln1p "ln_1p" => ln_1p(x),
    Sin "sin" => sin(x),
    Cos "cos" => cos(x),
    Atan "atan" => atan(x),
    Tanh "tanh" => tanh(x),
    Erf "erf" => erf(x),
    Erfc "erfc" => erfc(x),
    ScaledErfc "scaled_erfc" => scaled_erfc(x),
    LnGamma "ln_gamma" => ln_gamma(x),
    StirlingError "stirling_error" => stirling_error(x),
    CosTurns "cos_turns" => sin_cos_turns(x).1,
    IsNan "is_nan" => indicator::<A>(is_nan(x)),
    IsFinite "is_finite" => indicator::<A>(is_finite(x)),
    IsPositive "is_positive" => indicator::<A>(is_positive(x)),
    Not "not" => indicator::<A>(is_zero(x)),
}

function_table! { Binary, BinaryVisitor, (x, y),
    Add "add" => x + y,
    Subtract "subtract" => x - y,
    Multiply "multiply" => x * y,
    Divide "divide" => x / y,
    Min "min" => min(x, y),
    Max "max" => max(x, y),
    CopySign "copysign" => copysign(x, y),
    Pow "pow" => pow(x, y),
    AddExp "add_exp" => add_exp(x, y),
    Deviance "deviance" => deviance(x, y),
    Less "less" => indicator::<A>(x.less(y)),
    LessOrEqual "less_or_equal" => indicator::<A>(x.less_or_equal(y)),
    Equal "equal" => indicator::<A>(x.equals(y)),
    And "and" => indicator::<A>(!(is_zero(x) | is_zero(y))),
    Or "or" => indicator::<A>(!(is_zero(x) & is_zero(y))),
}
