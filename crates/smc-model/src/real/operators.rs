//! Arithmetic on [`Real`], with `f64` allowed on either side.

use std::iter::{Product, Sum};
use std::ops::{
    Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign,
};

use smc_core::math::{Binary, Unary};

use super::{IntoReal, Real};

impl From<&Real> for Real {
    fn from(real: &Real) -> Self {
        *real
    }
}

impl From<&f64> for Real {
    fn from(number: &f64) -> Self {
        Self::from(*number)
    }
}

macro_rules! operator {
    ($operator:ident $method:ident, $assigning:ident $assign:ident, $function:expr) => {
        impl<T: IntoReal> $operator<T> for Real {
            type Output = Real;
            fn $method(self, other: T) -> Real {
                $function(self, other.into())
            }
        }

        impl<T: IntoReal> $operator<T> for &Real {
            type Output = Real;
            fn $method(self, other: T) -> Real {
                (*self).$method(other)
            }
        }

        impl<T: IntoReal> $assigning<T> for Real {
            fn $assign(&mut self, other: T) {
                *self = (*self).$method(other);
            }
        }

        operator!(@left $operator $method, f64, Real);
        operator!(@left $operator $method, f64, &Real);
        operator!(@left $operator $method, &f64, Real);
        operator!(@left $operator $method, &f64, &Real);
    };
    (@left $operator:ident $method:ident, $left:ty, $right:ty) => {
        impl $operator<$right> for $left {
            type Output = Real;
            fn $method(self, other: $right) -> Real {
                Real::from(self).$method(other)
            }
        }
    };
}

fn by(function: Binary) -> impl Fn(Real, Real) -> Real {
    move |x, y| x.binary(function, y)
}

operator!(Add add, AddAssign add_assign, by(Binary::Add));
operator!(Sub sub, SubAssign sub_assign, by(Binary::Subtract));
operator!(Mul mul, MulAssign mul_assign, by(Binary::Multiply));
operator!(Div div, DivAssign div_assign, by(Binary::Divide));
operator!(Rem rem, RemAssign rem_assign, Real::remainder);

impl Neg for Real {
    type Output = Real;
    fn neg(self) -> Real {
        self.unary(Unary::Negate)
    }
}

impl Neg for &Real {
    type Output = Real;
    fn neg(self) -> Real {
        -*self
    }
}

impl<T: IntoReal> Sum<T> for Real {
    fn sum<I: Iterator<Item = T>>(terms: I) -> Real {
        terms.fold(Real::from(0.0), Add::add)
    }
}

impl<T: IntoReal> Product<T> for Real {
    fn product<I: Iterator<Item = T>>(factors: I) -> Real {
        factors.fold(Real::from(1.0), Mul::mul)
    }
}
