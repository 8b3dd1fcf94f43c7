//! Copies working structs to and from the types of the [`schema`].

use std::ops::Range;
use std::time::Duration;

use ndarray::Array2;
use serde::{Serialize, de::DeserializeOwned};
use smc_core::{Acceptance, History};
use smc_model::derive::Matrix;

use super::schema;

/// A value that a checkpoint holds as an item of the schema.
pub trait Stored: Sized {
    type Item: Serialize + DeserializeOwned;

    fn to_item(&self) -> Self::Item;

    fn from_item(item: Self::Item) -> Self;
}

/// Implements [`Stored`] field by field. `field: key` gives a field whose key has another name.
#[doc(hidden)]
#[macro_export]
macro_rules! stored_as {
    ($working:ty => $item:path { $($field:ident $(: $key:ident)?),* $(,)? }) => {
        $crate::stored_as!(@pairs $working, $item, $([$field $($key)? $field])*);
    };
    (@pairs $working:ty, $item:path, $([$field:ident $key:ident $($_:ident)?])*) => {
        impl $crate::checkpoint::Stored for $working {
            type Item = $item;

            fn to_item(&self) -> $item {
                Self::Item { $($key: $crate::checkpoint::Stored::to_item(&self.$field)),* }
            }

            fn from_item(item: $item) -> Self {
                Self { $($field: $crate::checkpoint::Stored::from_item(item.$key)),* }
            }
        }
    };
}

macro_rules! stored_as_they_are {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            type Item = Self;

            fn to_item(&self) -> Self {
                Clone::clone(self)
            }

            fn from_item(item: Self) -> Self {
                item
            }
        }
    )*};
}

stored_as_they_are!(
    bool,
    u32,
    usize,
    f64,
    String,
    Duration,
    Range<usize>,
    Array2<f64>
);

impl<T: Stored> Stored for Vec<T> {
    type Item = Vec<T::Item>;

    fn to_item(&self) -> Self::Item {
        self.iter().map(T::to_item).collect()
    }

    fn from_item(item: Self::Item) -> Self {
        item.into_iter().map(T::from_item).collect()
    }
}

impl<T: Stored> Stored for Option<T> {
    type Item = Option<T::Item>;

    fn to_item(&self) -> Self::Item {
        self.as_ref().map(T::to_item)
    }

    fn from_item(item: Self::Item) -> Self {
        item.map(T::from_item)
    }
}

impl<T: Stored, const N: usize> Stored for [T; N]
where
    [T::Item; N]: Serialize + DeserializeOwned,
{
    type Item = [T::Item; N];

    fn to_item(&self) -> Self::Item {
        self.each_ref().map(T::to_item)
    }

    fn from_item(item: Self::Item) -> Self {
        item.map(T::from_item)
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    type Item = (A::Item, B::Item);

    fn to_item(&self) -> Self::Item {
        (self.0.to_item(), self.1.to_item())
    }

    fn from_item((a, b): Self::Item) -> Self {
        (A::from_item(a), B::from_item(b))
    }
}

impl Stored for Matrix<f64> {
    type Item = schema::fit::Matrix;

    fn to_item(&self) -> Self::Item {
        Self::Item {
            rows: self.rows(),
            columns: self.columns(),
            entries: self.entries().to_vec(),
        }
    }

    fn from_item(item: Self::Item) -> Self {
        Self::from_fn(item.rows, item.columns, |i, j| {
            item.entries[i * item.columns + j]
        })
    }
}

/// An SMC sampler's, which has no monitors and no path.
impl Stored for History {
    type Item = schema::sampler::History;

    fn to_item(&self) -> Self::Item {
        let acceptance = |moves: &Acceptance| schema::sampler::Acceptance {
            name: moves.name.clone(),
            rate: moves.rate.clone(),
        };
        Self::Item {
            ess: self.ess.clone(),
            resampled: self.resampled.clone(),
            log_normalizing_constant: self.log_normalizing_constant.clone(),
            acceptance: self.acceptance.iter().map(acceptance).collect(),
            monitors: Vec::new(),
            path: Vec::new(),
        }
    }

    fn from_item(item: Self::Item) -> Self {
        let mut history = Self::default();
        (history.ess, history.resampled) = (item.ess, item.resampled);
        history.log_normalizing_constant = item.log_normalizing_constant;
        for saved in item.acceptance {
            let mut moves = Acceptance::new(&saved.name);
            moves.rate = saved.rate;
            history.acceptance.push(moves);
        }
        history
    }
}
