//! One vector register of either precision, for code that must keep its numbers in registers.

use std::marker::PhantomData;

use bytemuck::cast;
use pulp::Simd as Level;

/// The operations on the vectors of one level, whose lanes hold `F`s.
#[derive(Clone, Copy)]
pub(crate) struct Vectors<S, F>(S, PhantomData<F>);

/// Its type says f32 whatever its lanes hold.
pub(crate) type Vector<S> = <S as Level>::f32s;

macro_rules! arithmetic {
    ($($name:ident($($argument:ident),*) $single:ident $double:ident;)*) => {$(
        #[inline(always)]
        pub fn $name(self, $($argument: Vector<S>),*) -> Vector<S> {
            match size_of::<F>() {
                4 => self.0.$single($($argument),*),
                _ => cast(self.0.$double($(cast($argument)),*)),
            }
        }
    )*};
}

macro_rules! choices {
    ($($name:ident $single:ident $double:ident;)*) => {$(
        /// `yes` in the lanes where `a` and `b` compare so, and `no` in the others.
        #[inline(always)]
        pub fn $name(self, [a, b]: [Vector<S>; 2], yes: Vector<S>, no: Vector<S>) -> Vector<S> {
            let level = self.0;
            match size_of::<F>() {
                4 => level.select_f32s(level.$single(a, b), yes, no),
                _ => cast(level.select_f64s(level.$double(cast(a), cast(b)), cast(yes), cast(no))),
            }
        }
    )*};
}

impl<S: Level, F: Copy + Into<f64>> Vectors<S, F> {
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn new(level: S) -> Self {
        Self(level, PhantomData)
    }

    #[inline(always)]
    pub fn constant(self, number: f64) -> Vector<S> {
        match size_of::<F>() {
            4 => self.0.splat_f32s(number as f32),
            _ => cast(self.0.splat_f64s(number)),
        }
    }

    #[inline(always)]
    pub fn splat(self, number: F) -> Vector<S>
    where
        F: bytemuck::Pod,
    {
        match size_of::<F>() {
            4 => self.0.splat_f32s(cast(number)),
            _ => cast(self.0.splat_f64s(cast(number))),
        }
    }

    arithmetic! {
        negate(a) neg_f32s neg_f64s;
        abs(a) abs_f32s abs_f64s;
        add(a, b) add_f32s add_f64s;
        subtract(a, b) sub_f32s sub_f64s;
        multiply(a, b) mul_f32s mul_f64s;
        divide(a, b) div_f32s div_f64s;
        mul_add(a, b, c) mul_add_f32s mul_add_f64s;
    }

    choices! {
        if_less less_than_f32s less_than_f64s;
        if_less_or_equal less_than_or_equal_f32s less_than_or_equal_f64s;
        if_equal equal_f32s equal_f64s;
    }
}
