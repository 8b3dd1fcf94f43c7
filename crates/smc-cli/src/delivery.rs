//! The options that say where a run's results go.

use std::fs;
use std::path::{Path, PathBuf};

use crate::backend::Chosen;
use crate::failure::{Failure, Result};
use crate::output;

#[derive(clap::Args)]
pub struct DeliveryOptions {
    /// Prints one JSON object
    #[arg(long)]
    pub json: bool,
    /// Writes a row of estimates for each step
    #[arg(long, value_name = "FILE.csv")]
    pub out: Option<PathBuf>,
    /// Writes the OpenCL C that was built for the run, a file for each program
    #[arg(long, value_name = "FOLDER")]
    dump_source: Option<PathBuf>,
}

impl DeliveryOptions {
    pub fn check(&self, data: &Path, chosen: &Chosen) -> Result<()> {
        if let Some(path) = &self.out
            && path.is_file()
            && same_file::is_same_file(path, data).unwrap_or(false)
        {
            return Err(Failure::usage("--out would overwrite the data"));
        }
        if self.dump_source.is_some() && chosen.device.is_none() {
            return Err(Failure::usage("--dump-source needs `--backend opencl`"));
        }
        Ok(())
    }

    /// The source matters most when the run has failed, so call this before looking at its result.
    pub fn dump_source(&self, chosen: &Chosen) -> Result<()> {
        let (Some(folder), Some(device)) = (&self.dump_source, &chosen.device) else {
            return Ok(());
        };
        fs::create_dir_all(folder).map_err(|error| Failure::file(folder.display(), error))?;
        for (number, source) in (1..).zip(device.manager().sources()) {
            let path = folder.join(format!("smc-program-{number}.cl"));
            output::to_file(&path, |file| file.write_all(source.as_bytes()))?;
        }
        Ok(())
    }
}
