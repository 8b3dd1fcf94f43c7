//! The OpenCL C source of smc.
