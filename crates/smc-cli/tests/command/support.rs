//! A user with a home folder of their own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{ffi::OsString, fs, io::Write};

use serde_json::Value;
use tempfile::TempDir;

#[cfg(any(unix, feature = "mpi"))]
pub const POCL: &str = "Portable Computing Language";

/// Commands run in the home folder, which holds the repository's data sets.
pub struct User {
    home: TempDir,
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl User {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/data");
        for name in [
            "nile.csv",
            "brent.csv",
            "boarding_school.csv",
            "pima.csv",
            "galaxy.csv",
        ] {
            fs::copy(data.join(name), home.path().join(name)).unwrap();
        }
        Self {
            home,
            program: env!("CARGO_BIN_EXE_smc").into(),
            variables: Vec::new(),
        }
    }

    /// A user who runs one of this package's examples in place of `smc`.
    pub fn of_example(name: &str) -> Self {
        let mut user = Self::new();
        let file = format!("examples/{name}{}", std::env::consts::EXE_SUFFIX);
        user.program.set_file_name(file);
        // `cargo test` builds them, unless it is given a target such as `--test command`.
        assert!(user.program.exists(), "run `cargo build --examples` first");
        user.with("SMC_BACKEND", "cpu")
    }

    /// A user who has `platform`, unless this machine lacks it.
    pub fn with_platform(platform: &str) -> Option<Self> {
        let user = Self::new().with(
            "RUSTICL_ENABLE",
            if platform == "rusticl" {
                "llvmpipe"
            } else {
                ""
            },
        );
        if user.text("devices").contains(platform) {
            return Some(user);
        }
        let required = std::env::var_os("SMC_REQUIRE_OPENCL").is_some();
        assert!(
            !required,
            "SMC_REQUIRE_OPENCL is set, but there is no {platform}"
        );
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("a test");
        // The harness captures `eprintln!`, but not this.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: there is no {platform}");
        None
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies a file from the repository's `tests` folder.
    pub fn fetch(&self, file: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../tests")
            .join(file);
        fs::copy(&source, self.home.path().join(source.file_name().unwrap())).unwrap();
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.prepare(Command::new(&self.program), arguments)
    }

    /// The command, started by a shell that has first run `script`.
    #[cfg(unix)]
    pub fn after_shell(&self, script: &str, arguments: &str) -> Command {
        let mut shell = Command::new("sh");
        let script = format!("{script}; exec \"$0\" \"$@\"");
        shell.args(["-c", &script]).arg(&self.program);
        self.prepare(shell, arguments)
    }

    fn prepare(&self, mut command: Command, arguments: &str) -> Command {
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.home)
            .env_remove("SMC_BACKEND")
            .env("HOME", self.home.path())
            .envs(["XDG_CONFIG_HOME", "APPDATA"].map(|name| (name, self.path("config"))))
            .envs(["XDG_CACHE_HOME", "LOCALAPPDATA"].map(|name| (name, self.path("cache"))))
            // The library's tests fill this cache too, and many of the programs are the same.
            .env(
                "POCL_CACHE_DIR",
                Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("cache/pocl/kcache"),
            )
            .envs(self.variables.iter().cloned());
        command
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "smc {arguments}: {}: {errors}",
            output.status
        );
        output
    }

    #[track_caller]
    pub fn text(&self, arguments: &str) -> String {
        String::from_utf8(self.succeeds(arguments).stdout).unwrap()
    }

    #[track_caller]
    pub fn remarks(&self, arguments: &str) -> String {
        String::from_utf8(self.succeeds(arguments).stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, code: i32, parts: &[&str]) {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            output.status.code(),
            Some(code),
            "smc {arguments}: {message}"
        );
        assert!(output.stdout.is_empty(), "smc {arguments}");
        assert_has(&message, parts);
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

pub fn numbers(list: &Value) -> Vec<f64> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|value| value.as_f64().unwrap())
        .collect()
}

/// A standard error that the command reported, for use in a tolerance. It must be at most `largest`,
/// or a run could pass by reporting a huge one.
#[track_caller]
pub fn bounded_error(reported: f64, largest: f64) -> f64 {
    assert!(
        reported <= largest,
        "the reported standard error is {reported}, but should be at most {largest}"
    );
    reported
}

/// What the seed alone must fix.
pub fn estimates(run: &Value) -> [&Value; 4] {
    assert!(run["log_likelihood"].is_f64());
    ["log_likelihood", "ess", "mean", "sd"].map(|key| &run[key])
}

/// `local-level` at the parameters of the Nile's known answers.
pub const NILE_MODEL: &str = "local-level --set obs_sd=122.87798826478239 --set level_sd=38.328840316398825 \
                        --set initial_mean=1000 --set initial_sd=1000";
/// `sir` at those of the boarding school's.
pub const SCHOOL_MODEL: &str = "sir --set population=763 --set initial_infected=1 --set beta=2.4 \
                          --set gamma=0.5 --set rho=0.8";
