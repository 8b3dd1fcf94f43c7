//! The OpenCL backend of smc.
