//! The device layer against real OpenCL runtimes.
#![allow(unsafe_code)]

mod buffers;
mod cache;
mod child;
mod choice;
mod kernels;
mod loading;
mod query;
mod saved;
mod support;
