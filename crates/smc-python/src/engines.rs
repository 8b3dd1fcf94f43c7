//! Keeps each engine, and so its open device and compiled kernels, for the process's later jobs.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use serde::Deserialize;
use smc::{Engine, Result};

/// The options of the command that have these names.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct EngineSpec {
    backend: Option<String>,
    precision: Option<String>,
    math: Option<String>,
}

impl EngineSpec {
    pub fn open(&self) -> Result<Engine> {
        // A forked process must neither use nor close its parent's devices.
        static OPENED: LazyLock<Mutex<HashMap<(u32, EngineSpec), Engine>>> =
            LazyLock::new(Mutex::default);
        let (key, opened) = ((std::process::id(), self.clone()), || {
            OPENED.lock().unwrap_or_else(PoisonError::into_inner)
        });
        if let Some(engine) = opened().get(&key) {
            return Ok(engine.clone());
        }
        let precision = self.precision.as_deref().map(str::parse).transpose()?;
        let math = self.math.as_deref().map(str::parse).transpose()?;
        let engine =
            smc_cli::engine_named(self.backend.as_deref(), precision.unwrap_or_default(), math)?;
        Ok(opened().entry(key).or_insert(engine).clone())
    }

    pub fn on_cpu(&self) -> Self {
        Self {
            backend: Some("cpu".into()),
            ..self.clone()
        }
    }
}
