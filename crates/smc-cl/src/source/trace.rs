//! Runs a maths function on stand-ins for numbers, and writes down what it does as OpenCL C.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use smc_core::Precision;
use smc_core::math::{Arithmetic, Flow};

#[derive(Default)]
struct TraceRecording {
    /// The name or literal of each value.
    terms: Vec<String>,
    body: String,
}

thread_local! {
    static RECORDING: RefCell<TraceRecording> = RefCell::default();
}

/// The kinds of value, which give their C types.
pub(super) trait ValueKind: Copy {
    const TYPE: &'static str;
}

#[derive(Clone, Copy)]
pub(super) struct TracedNumber<const DOUBLE: bool>;
#[derive(Clone, Copy)]
pub(super) struct Bits<const DOUBLE: bool>;
#[derive(Clone, Copy)]
pub(super) struct Truth;

impl<const DOUBLE: bool> ValueKind for TracedNumber<DOUBLE> {
    const TYPE: &'static str = if DOUBLE { "double" } else { "float" };
}

impl<const DOUBLE: bool> ValueKind for Bits<DOUBLE> {
    const TYPE: &'static str = if DOUBLE { "ulong" } else { "uint" };
}

impl ValueKind for Truth {
    const TYPE: &'static str = "bool";
}

/// A value in the function being recorded. It prints as its C name.
#[derive(Clone, Copy)]
pub(super) struct Traced<K>(usize, PhantomData<K>);

impl<K: ValueKind> Traced<K> {
    /// A parameter or a literal.
    pub fn named(text: impl Into<String>) -> Self {
        RECORDING.with_borrow_mut(|recording| {
            recording.terms.push(text.into());
            Self(recording.terms.len() - 1, PhantomData)
        })
    }

    fn computed(expression: String) -> Self {
        let name = RECORDING.with_borrow_mut(|recording| {
            let name = format!("t{}", recording.terms.len());
            recording.body += &format!("    const {} {name} = {expression};\n", K::TYPE);
            name
        });
        Self::named(name)
    }
}

impl<K> std::fmt::Display for Traced<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        RECORDING.with_borrow(|recording| f.write_str(&recording.terms[self.0]))
    }
}

/// A C function whose body is what `record` does, and then the statements that it returns.
pub(super) fn function(signature: &str, record: impl FnOnce() -> String) -> String {
    definition(&format!("inline {signature}"), record)
}

/// As [`function`], for one so long that a copy at each call would slow the compiler and the device.
pub(super) fn long_function(signature: &str, record: impl FnOnce() -> String) -> String {
    definition(
        &format!("__attribute__((noinline, unused)) {signature}"),
        record,
    )
}

fn definition(signature: &str, record: impl FnOnce() -> String) -> String {
    let ending = record();
    let body = RECORDING.take().body;
    format!("static {signature}\n{{\n{body}    {ending}\n}}\n\n")
}

/// The number of this precision nearest to `value`, as C reads it back exactly.
pub(super) fn literal(value: f64, precision: Precision) -> String {
    match precision {
        Precision::F32 if (value as f32).is_finite() => format!("({:?}f)", value as f32),
        Precision::F64 if value.is_finite() => format!("({value:?})"),
        Precision::F32 => format!("as_float({:#x}u)", (value as f32).to_bits()),
        Precision::F64 => format!("as_double({:#x}UL)", value.to_bits()),
    }
}

macro_rules! operators {
    ($generics:tt $kind:ty: $($trait:ident $method:ident $symbol:literal),*) => {
        $(operators!(@one $generics $kind, $trait $method $symbol);)*
    };
    (@one [$($generics:tt)*] $kind:ty, $trait:ident $method:ident $symbol:literal) => {
        impl<$($generics)*> $trait for Traced<$kind> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self::computed(format!("{self} {} {other}", $symbol))
            }
        }
    };
}

operators!([const DOUBLE: bool] TracedNumber<DOUBLE>: Add add "+", Sub sub "-", Mul mul "*", Div div "/");
operators!([const DOUBLE: bool] Bits<DOUBLE>: Add add "+", Sub sub "-", BitAnd bitand "&", BitOr bitor "|", BitXor bitxor "^");
operators!([] Truth: BitAnd bitand "&", BitOr bitor "|");

impl<const DOUBLE: bool> Neg for Traced<TracedNumber<DOUBLE>> {
    type Output = Self;
    fn neg(self) -> Self {
        Self::computed(format!("-{self}"))
    }
}

impl Not for Traced<Truth> {
    type Output = Self;
    fn not(self) -> Self {
        Self::computed(format!("!{self}"))
    }
}

impl<const DOUBLE: bool> Shl<usize> for Traced<Bits<DOUBLE>> {
    type Output = Self;
    fn shl(self, places: usize) -> Self {
        Self::computed(format!("{self} << {places}"))
    }
}

impl<const DOUBLE: bool> Shr<usize> for Traced<Bits<DOUBLE>> {
    type Output = Self;
    fn shr(self, places: usize) -> Self {
        Self::computed(format!("{self} >> {places}"))
    }
}

impl<const DOUBLE: bool> Arithmetic for Traced<TracedNumber<DOUBLE>> {
    type Bits = Traced<Bits<DOUBLE>>;
    type Mask = Traced<Truth>;

    const PRECISION: Precision = if DOUBLE {
        Precision::F64
    } else {
        Precision::F32
    };

    fn constant(value: f64) -> Self {
        Self::named(literal(value, Self::PRECISION))
    }
    fn bits(value: u64) -> Self::Bits {
        Traced::named(if DOUBLE {
            format!("{value:#x}UL")
        } else {
            format!("{:#x}u", value as u32)
        })
    }
    fn mul_add(self, factor: Self, term: Self) -> Self {
        Self::computed(format!("fma({self}, {factor}, {term})"))
    }
    fn sqrt(self) -> Self {
        Self::computed(format!("sqrt({self})"))
    }
    fn abs(self) -> Self {
        Self::computed(format!("fabs({self})"))
    }
    fn floor(self) -> Self {
        Self::computed(format!("floor({self})"))
    }
    fn less(self, other: Self) -> Self::Mask {
        Traced::computed(format!("{self} < {other}"))
    }
    fn less_or_equal(self, other: Self) -> Self::Mask {
        Traced::computed(format!("{self} <= {other}"))
    }
    fn equals(self, other: Self) -> Self::Mask {
        Traced::computed(format!("{self} == {other}"))
    }
    fn bits_less(left: Self::Bits, right: Self::Bits) -> Self::Mask {
        Traced::computed(format!("{left} < {right}"))
    }
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self::computed(format!("{mask} ? {yes} : {no}"))
    }
    fn to_bits(self) -> Self::Bits {
        Traced::computed(format!("as_{}({self})", Bits::<DOUBLE>::TYPE))
    }
    fn from_bits(bits: Self::Bits) -> Self {
        Self::computed(format!("as_{}({bits})", TracedNumber::<DOUBLE>::TYPE))
    }
    fn from_i32(bits: Self::Bits) -> Self {
        Self::computed(format!(
            "convert_{}_rte(as_int((uint){bits}))",
            TracedNumber::<DOUBLE>::TYPE
        ))
    }
}

fn write(statement: String) {
    RECORDING.with_borrow_mut(|recording| recording.body += &format!("    {statement}\n"));
}

impl<K: ValueKind> Traced<K> {
    fn variable() -> Self {
        let name = RECORDING.with_borrow(|recording| format!("t{}", recording.terms.len()));
        write(format!("{} {name};", K::TYPE));
        Self::named(name)
    }

    /// Sets all the variables at once, whichever of them the values are.
    fn assign<const N: usize>(variables: [Self; N], values: [Self; N]) {
        let copies = values.map(|value| Self::computed(value.to_string()));
        for (variable, copy) in variables.iter().zip(copies) {
            write(format!("{variable} = {copy};"));
        }
    }
}

impl<const DOUBLE: bool> Flow for Traced<TracedNumber<DOUBLE>> {
    fn branch<const N: usize>(
        mask: Self::Mask,
        yes: impl FnOnce() -> [Self; N],
        no: impl FnOnce() -> [Self; N],
    ) -> [Self; N] {
        let results = std::array::from_fn(|_| Self::variable());
        write(format!("if ({mask}) {{"));
        Self::assign(results, yes());
        write("} else {".to_owned());
        Self::assign(results, no());
        write("}".to_owned());
        results
    }

    fn repeat_while<const N: usize>(
        start: [Self; N],
        goes_on: impl Fn([Self; N]) -> Self::Mask,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        let state = std::array::from_fn(|_| Self::variable());
        Self::assign(state, start);
        write("for (;;) {".to_owned());
        write(format!("if (!{}) break;", goes_on(state)));
        Self::assign(state, step(state));
        write("}".to_owned());
        state
    }
}
