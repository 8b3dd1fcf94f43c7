//! The device layer against real OpenCL runtimes.
#![allow(unsafe_code)]

mod buffers;
mod kernels;
mod support;
