//! The options that say where a run's results go.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::backend::Chosen;
use crate::failure::{Failure, Result};
use crate::output;
use crate::picture::Picture;
use crate::ranks::{self, remark};

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct DeliveryOptions {
    /// Prints one JSON object
    #[arg(long)]
    pub json: bool,
    /// Writes a row of estimates for each step; - is standard output
    #[arg(long, value_name = "FILE.csv")]
    pub out: Option<PathBuf>,
    /// Draws the data, the states with their bands, and the ESS
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Writes the OpenCL C that was built for the run, a file for each program
    #[arg(long, value_name = "FOLDER")]
    dump_source: Option<PathBuf>,
}

impl DeliveryOptions {
    /// Refuses, before the run, a file that would overwrite another or cannot be written.
    pub fn check_files(&self, data: &Path, checkpoint: Option<&Path>) -> Result<()> {
        let [out, plot] = [&self.out, &self.plot].map(Option::as_deref);
        let is_standard = |path: &&Path| output::is_standard(path);
        let piped = [out, plot].into_iter().flatten().filter(is_standard);
        if piped.count() + usize::from(self.json) > 1 {
            let reason = "only one of --json, --out and --plot can go to standard output";
            return Err(Failure::usage(reason));
        }
        let [out, plot] = [out, plot].map(|path| path.filter(|path| !is_standard(path)));
        let data = if data == "-" {
            Path::new("/dev/stdin")
        } else {
            data
        };
        let files = [
            ("", "the data", Some(data)),
            ("--checkpoint", "the checkpoint", checkpoint),
            ("--out", "the table of --out", out),
            ("--plot", "", plot),
        ];
        for (index, (option, _, path)) in files.iter().enumerate() {
            for (_, earlier, other) in &files[..index] {
                if path.zip(*other).is_some_and(|(a, b)| is_same_place(a, b)) {
                    let reason = format!("{option} would overwrite {earlier}");
                    return Err(Failure::usage(reason));
                }
            }
        }
        if (plot.and_then(Path::extension)).is_some_and(|end| !end.eq_ignore_ascii_case("svg")) {
            return Err(Failure::usage("--plot writes SVG, so end its name in .svg"));
        }
        for path in out.into_iter().chain(plot).filter(|_| ranks::is_first()) {
            check_writable(path).map_err(|error| Failure::file(path.display(), error))?;
        }
        Ok(())
    }

    /// Refuses an output that would overwrite one of some further `inputs`, and a further `output` that
    /// would overwrite any other file or cannot be written.
    pub fn check_further(
        &self,
        inputs: &[(&str, Option<&Path>)],
        checkpoint: Option<&Path>,
        output: (&str, Option<&Path>),
    ) -> Result<()> {
        let usual = [
            ("--out", self.out.as_deref()),
            ("--plot", self.plot.as_deref()),
            ("--checkpoint", checkpoint),
        ];
        for (option, path) in usual {
            check_kept(option, path, inputs)?;
        }
        check_output(output, &[inputs, &usual].concat())
    }

    pub fn check_backend(&self, chosen: &Chosen) -> Result<()> {
        if self.dump_source.is_some() && chosen.device.is_none() {
            return Err(Failure::usage("--dump-source needs `--backend opencl`"));
        }
        Ok(())
    }

    pub fn takes_output(&self) -> bool {
        (self.out.iter().chain(&self.plot)).any(|path| output::is_standard(path))
    }

    pub fn wants_picture(&self) -> bool {
        self.plot.is_some() && ranks::is_first()
    }

    /// `heading` is a title and a caption, and `warnings` is how many the run gave.
    pub fn plot(&self, picture: &Picture, heading: [&str; 2], warnings: usize) -> Result<()> {
        let Some(path) = &self.plot else {
            return Ok(());
        };
        (picture.omissions.iter()).for_each(|omission| remark("note", omission));
        output::to_file(path, |file| picture.write(file, heading, warnings))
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

/// Refuses an `option` that would write over one of some files, each given with its description.
pub fn check_kept(
    option: &str,
    path: Option<&Path>,
    files: &[(&str, Option<&Path>)],
) -> Result<()> {
    let path = path.filter(|path| !output::is_standard(path));
    match (files.iter()).find(|file| path.zip(file.1).is_some_and(|(a, b)| is_same_place(a, b))) {
        Some((name, _)) if name.starts_with("--") => Err(Failure::usage(format!(
            "{option} would overwrite the file of {name}"
        ))),
        Some((name, _)) => Err(Failure::usage(format!("{option} would overwrite {name}"))),
        None => Ok(()),
    }
}

/// As [`check_kept`], for an output that must be a file, and one that can be written.
pub fn check_output(
    (option, path): (&str, Option<&Path>),
    files: &[(&str, Option<&Path>)],
) -> Result<()> {
    check_kept(option, path, files)?;
    match path {
        Some(path) if output::is_standard(path) => Err(Failure::usage(format!(
            "{option} needs a file, not standard output"
        ))),
        Some(path) if ranks::is_first() => {
            check_writable(path).map_err(|error| Failure::file(path.display(), error))
        }
        _ => Ok(()),
    }
}

/// Neither file need exist yet. A terminal or a pipe is no place, since it cannot be overwritten.
pub fn is_same_place(a: &Path, b: &Path) -> bool {
    let is_same = |a: &Path, b: &Path| same_file::is_same_file(a, b).unwrap_or(false);
    let folder = |path: &Path| Path::new(".").join(path.parent().unwrap_or(path));
    match a.exists() {
        true => a.is_file() && b.is_file() && is_same(a, b),
        false => a.file_name() == b.file_name() && is_same(&folder(a), &folder(b)),
    }
}

/// Leaves everything as it was. It does not open a pipe, whose reader would take that for the end.
fn check_writable(path: &Path) -> io::Result<()> {
    if path.is_file() || path.is_dir() {
        return File::options().append(true).open(path).map(drop);
    }
    match File::create_new(path).map(drop) {
        Ok(()) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}
