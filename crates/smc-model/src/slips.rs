//! Operators that never apply, so that the compiler's message for a common slip names the mend.
//!
//! Where the left operand lacks an operator, rustc prints no advice but the name of the unmet bound.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::{IntoReal, Real, State};

pub trait UseLtGtOrEqThenSelectInsteadOfIf<T> {}

pub trait CallPreviousForTheValueOfAState {}

#[doc(hidden)]
impl<T> PartialEq<T> for Real
where
    Self: UseLtGtOrEqThenSelectInsteadOfIf<T>,
{
    fn eq(&self, _: &T) -> bool {
        unreachable!("no type meets the bound")
    }
}

#[doc(hidden)]
impl<T> PartialOrd<T> for Real
where
    Self: UseLtGtOrEqThenSelectInsteadOfIf<T>,
{
    fn partial_cmp(&self, _: &T) -> Option<Ordering> {
        unreachable!("no type meets the bound")
    }
}

macro_rules! never {
    ($([$($generics:tt)*] $left:ty, $right:ty, [$($bound:tt)*];)*) => {$(
        never!(Add add [$($generics)*] $left, $right, [$($bound)*]);
        never!(Sub sub [$($generics)*] $left, $right, [$($bound)*]);
        never!(Mul mul [$($generics)*] $left, $right, [$($bound)*]);
        never!(Div div [$($generics)*] $left, $right, [$($bound)*]);
    )*};
    ($operator:ident $method:ident [$($generics:tt)*] $left:ty, $right:ty, [$($bound:tt)*]) => {
        #[doc(hidden)]
        impl<$($generics)*> $operator<$right> for $left where $($bound)* {
            type Output = Real;
            fn $method(self, _: $right) -> Real {
                unreachable!("no type meets the bound")
            }
        }
    };
}

never! {
    [V, T] State<V>, T, [Self: CallPreviousForTheValueOfAState];
    [V] f64, State<V>, [State<V>: IntoReal];
    // Without the lifetime, rustc refuses a bound that is plainly false.
    [] i32, Real, [for<'a> i32: IntoReal];
}

#[doc(hidden)]
impl<V> Neg for State<V>
where
    Self: CallPreviousForTheValueOfAState,
{
    type Output = Real;
    fn neg(self) -> Real {
        unreachable!("no type meets the bound")
    }
}
