//! The algorithms of smc, each written once for every backend.
