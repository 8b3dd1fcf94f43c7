//! The model language of smc, its distributions and ready-made models.
