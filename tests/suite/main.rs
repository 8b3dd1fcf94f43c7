//! Tests of the whole library, through its public API, on every backend.

mod distributions;
mod same_bits;
mod support;
