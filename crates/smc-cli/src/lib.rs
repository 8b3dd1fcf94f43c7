//! The smc command.
