//! The parameters that a kernel declares.

use std::{any::TypeId, collections::BTreeMap, fmt};

use opencl3::kernel::{
    CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_ADDRESS_LOCAL,
    CL_KERNEL_ARG_ADDRESS_QUALIFIER, CL_KERNEL_ARG_NAME, CL_KERNEL_ARG_TYPE_NAME,
    CL_KERNEL_NUM_ARGS,
};
use serde::{Deserialize, Serialize};

use super::{ClError, Id, query::QuerySubject};

/// Each kernel's parameters, by its name.
pub(super) type Signatures = BTreeMap<String, Vec<KernelParameter>>;

/// One of OpenCL C's scalar types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ScalarType {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Float,
    Double,
}

/// Each type with its name, its Rust counterpart and its size.
pub(super) const NUMBERS: [(ScalarType, &str, TypeId, usize); 10] = [
    (ScalarType::Uint, "uint", TypeId::of::<u32>(), 4),
    (ScalarType::Ulong, "ulong", TypeId::of::<u64>(), 8),
    (ScalarType::Float, "float", TypeId::of::<f32>(), 4),
    (ScalarType::Double, "double", TypeId::of::<f64>(), 8),
    (ScalarType::Int, "int", TypeId::of::<i32>(), 4),
    (ScalarType::Long, "long", TypeId::of::<i64>(), 8),
    (ScalarType::Uchar, "uchar", TypeId::of::<u8>(), 1),
    (ScalarType::Char, "char", TypeId::of::<i8>(), 1),
    (ScalarType::Ushort, "ushort", TypeId::of::<u16>(), 2),
    (ScalarType::Short, "short", TypeId::of::<i16>(), 2),
];

impl ScalarType {
    /// The type that `T` is, if it is a number.
    #[inline]
    pub(super) fn of<T: 'static>() -> Option<Self> {
        let found = NUMBERS.iter().find(|entry| entry.2 == TypeId::of::<T>());
        found.map(|entry| entry.0)
    }
}

/// What an argument must share with a parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TypeLayout {
    /// The scalar type, or that of a vector's lanes. A struct has none.
    pub number: Option<ScalarType>,
    pub bytes: usize,
}

impl TypeLayout {
    /// Knows the scalar and vector types of the language, but no `typedef` or `struct`.
    fn parse(type_name: &str) -> Option<Self> {
        let name = type_name
            .trim_end_matches(['*', ' '])
            .replace("unsigned ", "u");
        let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = match &name[scalar.len()..] {
            "" => 1,
            "2" => 2,
            // A vector of three is stored as one of four.
            "3" | "4" => 4,
            "8" => 8,
            "16" => 16,
            _ => return None,
        };
        let &(number, _, _, bytes) = NUMBERS.iter().find(|entry| entry.1 == scalar)?;
        let bytes = bytes * lanes;
        let number = Some(number);
        Some(Self { number, bytes })
    }
}

/// What a kernel's parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ParameterKind {
    /// A `__global` or `__constant` pointer: a [`Buffer`](crate::Buffer).
    Buffer,
    /// A `__local` pointer: a [`Local`](crate::Local) size.
    Local,
    /// A number, a vector or a struct.
    Value,
    /// An image, a sampler or the like, which smc cannot supply.
    Other,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelParameter {
    /// Its name in the source.
    pub name: String,
    /// Its type as the source spells it, without qualifiers.
    pub type_name: String,
    /// What it takes.
    pub kind: ParameterKind,
    /// The layout of its type, or of the type that it points at, if known.
    pub(super) layout: Option<TypeLayout>,
}

impl KernelParameter {
    /// Asks the driver, which is sure to know only if the program was built from source.
    pub(super) fn all_of(kernel: Id) -> Result<Vec<Self>, ClError> {
        let count: u32 = QuerySubject::Kernel(kernel).ask(CL_KERNEL_NUM_ARGS)?;
        (0..count)
            .map(|index| Self::query(QuerySubject::Argument { kernel, index }))
            .collect()
    }

    fn query(argument: QuerySubject) -> Result<Self, ClError> {
        let type_name: String = argument.ask(CL_KERNEL_ARG_TYPE_NAME)?;
        let is_opaque = ["image1d", "image2d", "image3d", "sampler_t", "queue_t"]
            .iter()
            .any(|opaque| type_name.starts_with(opaque) && type_name.ends_with("_t"));
        let kind = match argument.ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER)? {
            _ if is_opaque => ParameterKind::Other,
            CL_KERNEL_ARG_ADDRESS_GLOBAL | CL_KERNEL_ARG_ADDRESS_CONSTANT => ParameterKind::Buffer,
            CL_KERNEL_ARG_ADDRESS_LOCAL => ParameterKind::Local,
            _ => ParameterKind::Value,
        };
        Ok(Self {
            name: argument.ask(CL_KERNEL_ARG_NAME)?,
            layout: TypeLayout::parse(&type_name),
            type_name,
            kind,
        })
    }
}

impl fmt::Display for KernelParameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind == ParameterKind::Local {
            f.write_str("__local ")?;
        }
        write!(f, "{} {}", self.type_name, self.name)
    }
}
