//! Parallel Sequential Monte Carlo.
