//! A result in a checkpoint.

use serde::{Serialize, de::DeserializeOwned};
use smc_core::{BackendInfo, Result};

use super::FilterResult;

/// A filter's or a smoother's result as its last attempt left it, before anything is withheld.
pub(crate) trait Finished: Sized + Send {
    type Item: Serialize + DeserializeOwned;

    fn to_item(&self) -> Self::Item;

    fn from_item(item: Self::Item, backend: &BackendInfo) -> Result<Self>;

    fn filter_mut(&mut self) -> &mut FilterResult;
}
