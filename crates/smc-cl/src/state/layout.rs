//! The three ways in which a particle's state can be laid out.

use std::marker::PhantomData;

use bytemuck::Pod;
use ndarray::{Array2, aview2};
use smc_core::{Error, Result};

use super::OnDevice;
use super::structs::{SIZE_KERNEL, Structs};

/// What one particle of a [`StateCL`](super::StateCL) holds.
///
/// | layout | in a kernel | on the host |
/// |---|---|---|
/// | a `usize`: that many components | `SMC_STATE(p, k)` | `Array2<f64>`, a row for each particle |
/// | [`Fixed::<K>`](Fixed) | `SMC_STATE(p, k)` | `Vec<[f64; K]>` |
/// | [`Struct::<T>::named`](Struct::named) | `SMC_STATE(p)` | `Vec<T>` |
pub trait Layout {
    /// One filter's states on the host.
    type States;

    #[doc(hidden)]
    fn shape(&self) -> StateShape<'_>;
    #[doc(hidden)]
    fn read(device: &mut OnDevice, filter: usize) -> Result<Self::States>;
    #[doc(hidden)]
    fn write(device: &mut OnDevice, filter: usize, states: &Self::States) -> Result<()>;
}

/// Other crates cannot name it, which seals [`Layout`].
pub enum StateShape<'a> {
    Components(usize),
    Struct { name: &'a str, bytes: usize },
}

impl StateShape<'_> {
    /// What goes before our library, and after the user's source.
    pub(super) fn definitions(&self) -> (String, String) {
        match self {
            Self::Components(count) => (format!("#define SMC_COMPONENTS {count}\n"), String::new()),
            Self::Struct { name, .. } => (
                format!("#define SMC_STRUCT {name}\n"),
                format!(
                    "__kernel void {SIZE_KERNEL}(__global ulong *size) {{ *size = sizeof({name}); }}\n"
                ),
            ),
        }
    }
}

impl Layout for usize {
    type States = Array2<f64>;

    fn shape(&self) -> StateShape<'_> {
        StateShape::Components(*self)
    }

    fn read(device: &mut OnDevice, filter: usize) -> Result<Array2<f64>> {
        device.ensemble.read_states(filter)
    }

    fn write(device: &mut OnDevice, filter: usize, states: &Array2<f64>) -> Result<()> {
        device.ensemble.write_states(filter, states.view())
    }
}

/// A state of `K` components, known when the Rust program is compiled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fixed<const K: usize>;

impl<const K: usize> Layout for Fixed<K> {
    type States = Vec<[f64; K]>;

    fn shape(&self) -> StateShape<'_> {
        StateShape::Components(K)
    }

    fn read(device: &mut OnDevice, filter: usize) -> Result<Self::States> {
        let states = device.ensemble.read_states(filter)?;
        let rows = states.rows().into_iter();
        Ok(rows.map(|row| std::array::from_fn(|k| row[k])).collect())
    }

    fn write(device: &mut OnDevice, filter: usize, states: &Self::States) -> Result<()> {
        device.ensemble.write_states(filter, aview2(states))
    }
}

/// A state that is the plain-data struct `T`, and a struct of the same layout in the kernels.
#[derive(Clone, Debug)]
pub struct Struct<T> {
    name: String,
    state: PhantomData<T>,
}

impl<T: Pod> Struct<T> {
    /// `name` is a `typedef` in the kernels' source. Building checks that the sizes agree.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            state: PhantomData,
        }
    }
}

fn structs(device: &OnDevice) -> Result<&Structs> {
    let missing = || Error::setting("layout", "the particles are not structs");
    device.structs.as_ref().ok_or_else(missing)
}

impl<T: Pod> Layout for Struct<T> {
    type States = Vec<T>;

    fn shape(&self) -> StateShape<'_> {
        StateShape::Struct {
            name: &self.name,
            bytes: size_of::<T>(),
        }
    }

    fn read(device: &mut OnDevice, filter: usize) -> Result<Vec<T>> {
        let bytes = structs(device)?.read(filter)?;
        Ok(bytemuck::pod_collect_to_vec(&bytes))
    }

    fn write(device: &mut OnDevice, filter: usize, states: &Vec<T>) -> Result<()> {
        structs(device)?.write(filter, bytemuck::cast_slice(states))
    }
}
