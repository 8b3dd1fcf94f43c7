//! What can be passed to a kernel.

use std::{any::type_name, sync::Arc};

use bytemuck::Pod;

use super::buffer::{Buffer, Memory};
use super::signature::{KernelParameter, ParameterKind, ScalarType};

/// One argument of a kernel.
///
/// | parameter | argument |
/// |---|---|
/// | `__global` or `__constant` pointer | a [`Buffer`], or `None::<&Buffer<T>>` for a null pointer |
/// | `__local` pointer | a [`Local`] |
/// | number | `i8` to `u64`, `f32` or `f64` |
/// | vector, such as `uint2` | an array, such as `[u32; 2]` |
/// | struct | [`Plain`] around a [`Pod`] struct of the same layout |
///
/// A value must have the parameter's size and, if both are numbers, its type. A buffer of numbers
/// must match a pointer to a built-in type, except that a `Buffer<u8>` suits any pointer.
pub trait KernelArg {
    #[doc(hidden)]
    fn argument(&self) -> Argument<'_>;
}

/// A tuple of up to 16 [`KernelArg`]s.
pub trait KernelArgs {
    #[doc(hidden)]
    fn arguments(&self) -> impl AsRef<[Argument<'_>]>;
}

/// Any plain-data value as a kernel argument.
#[derive(Clone, Copy, Debug)]
pub struct Plain<T>(pub T);

/// The size of the memory behind a `__local` pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    bytes: usize,
}

impl Local {
    /// Room for `len` values of `T` in each work-group.
    pub fn new<T: Pod>(len: usize) -> Self {
        let bytes = len.saturating_mul(size_of::<T>());
        Self { bytes }
    }
}

/// An argument with its type erased. Other crates cannot name it, which seals the traits.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub(super) content: Content<'a>,
    number: Option<ScalarType>,
    pub(super) rust_type: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Buffer(Option<&'a Arc<Memory>>),
    Local(usize),
    Value(&'a [u8]),
}

impl<'a> Argument<'a> {
    fn new<Element: 'static, Whole>(content: Content<'a>) -> Self {
        Self {
            content,
            number: ScalarType::of::<Element>(),
            rust_type: type_name::<Whole>(),
        }
    }

    pub(super) fn suits(&self, parameter: &KernelParameter) -> bool {
        let same_number = match (
            self.number,
            parameter.layout.and_then(|layout| layout.number),
        ) {
            (Some(given), Some(wanted)) => given == wanted,
            _ => true,
        };
        match (self.content, parameter.kind) {
            (Content::Buffer(memory), ParameterKind::Buffer) => {
                same_number || memory.is_none() || self.number == Some(ScalarType::Uchar)
            }
            (Content::Local(_), ParameterKind::Local) => true,
            (Content::Value(bytes), ParameterKind::Value) => {
                same_number && (parameter.layout).is_none_or(|wanted| wanted.bytes == bytes.len())
            }
            _ => false,
        }
    }
}

impl<T: Pod> KernelArg for Buffer<T> {
    fn argument(&self) -> Argument<'_> {
        Argument::new::<T, Self>(Content::Buffer(Some(&self.memory)))
    }
}

impl<T: Pod> KernelArg for Option<&Buffer<T>> {
    fn argument(&self) -> Argument<'_> {
        Argument::new::<T, Buffer<T>>(Content::Buffer(self.map(|buffer| &buffer.memory)))
    }
}

impl KernelArg for Local {
    fn argument(&self) -> Argument<'_> {
        Argument::new::<Self, Self>(Content::Local(self.bytes))
    }
}

impl<T: Pod> KernelArg for Plain<T> {
    fn argument(&self) -> Argument<'_> {
        Argument::new::<T, T>(Content::Value(bytemuck::bytes_of(&self.0)))
    }
}

impl<T: Pod, const N: usize> KernelArg for [T; N] {
    fn argument(&self) -> Argument<'_> {
        Argument::new::<T, Self>(Content::Value(bytemuck::cast_slice(self)))
    }
}

impl<A: KernelArg + ?Sized> KernelArg for &A {
    fn argument(&self) -> Argument<'_> {
        A::argument(self)
    }
}

// One implementation for every `Pod` would collide with that for `Option`, hence `Plain`.
macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl KernelArg for $number {
            fn argument(&self) -> Argument<'_> {
                Argument::new::<Self, Self>(Content::Value(bytemuck::bytes_of(self)))
            }
        }
    )*};
}
numbers!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);

impl KernelArgs for () {
    fn arguments(&self) -> impl AsRef<[Argument<'_>]> {
        []
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: KernelArg, $($rest: KernelArg),*> KernelArgs for ($first, $($rest),*) {
            #[allow(non_snake_case)]
            fn arguments(&self) -> impl AsRef<[Argument<'_>]> {
                let ($first, $($rest),*) = self;
                [$first.argument(), $($rest.argument()),*]
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);
