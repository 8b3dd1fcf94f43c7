//! The threaded SIMD backend of smc.
