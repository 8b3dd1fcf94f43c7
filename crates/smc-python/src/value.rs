//! A result as a job leaves it, which becomes plain Python objects once the interpreter is at hand.

use std::time::Duration;

use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes};
use smc::ndarray::{Array, ArrayD, ArrayView, Dimension};

use crate::jobs::PathsHandle;

pub enum Value {
    None,
    Truth(bool),
    Count(u64),
    Number(f64),
    Text(String),
    Bytes(Vec<u8>),
    Array(ArrayD<f64>),
    List(Vec<Value>),
    Record(Vec<(&'static str, Value)>),
    Paths(PathsHandle),
}

/// A [`Value::Record`], from fields as a struct's are written.
macro_rules! record {
    ($($key:ident: $value:expr),* $(,)?) => {
        $crate::value::Value::Record(vec![$((stringify!($key), $crate::value::Value::from($value))),*])
    };
}
pub(crate) use record;

impl Value {
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::list(items.into_iter().map(|item| item.to_string()))
    }

    pub fn numbers(numbers: impl IntoIterator<Item = f64>) -> Self {
        Array::from_iter(numbers).into()
    }
}

macro_rules! conversions {
    ($($type:ty => |$name:ident| $value:expr),* $(,)?) => {$(
        impl From<$type> for Value {
            fn from($name: $type) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    bool => |truth| Self::Truth(truth),
    u64 => |count| Self::Count(count),
    usize => |count| Self::Count(count as u64),
    f64 => |number| Self::Number(number),
    Duration => |time| Self::Number(time.as_secs_f64()),
    String => |text| Self::Text(text),
    &str => |text| Self::Text(text.to_owned()),
    &[String] => |texts| Self::texts(texts),
    &[f64] => |numbers| Self::numbers(numbers.iter().copied()),
    [f64; 2] => |ends| Self::list(ends),
}

impl<D: Dimension> From<Array<f64, D>> for Value {
    fn from(array: Array<f64, D>) -> Self {
        Self::Array(array.into_dyn())
    }
}

impl<D: Dimension> From<ArrayView<'_, f64, D>> for Value {
    fn from(array: ArrayView<f64, D>) -> Self {
        array.to_owned().into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<'py> IntoPyObject<'py> for Value {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self {
            Self::None => Ok(py.None().into_bound(py)),
            Self::Truth(truth) => truth.into_bound_py_any(py),
            Self::Count(count) => count.into_bound_py_any(py),
            Self::Number(number) => number.into_bound_py_any(py),
            Self::Text(text) => text.into_bound_py_any(py),
            Self::Bytes(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
            Self::Array(array) => Ok(array.into_pyarray(py).into_any()),
            Self::List(items) => items.into_bound_py_any(py),
            Self::Record(fields) => Ok(fields.into_py_dict(py)?.into_any()),
            Self::Paths(paths) => paths.into_bound_py_any(py),
        }
    }
}
