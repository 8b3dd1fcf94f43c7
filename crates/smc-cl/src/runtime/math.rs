//! The options that trade exact arithmetic for speed.

use std::{fmt, str::FromStr};

use smc_core::Error;

/// Each option's name and compiler flag. Its position is its index in [`MathOptions`].
const OPTIONS: [(&str, Option<&str>); 6] = [
    ("mad", Some("-cl-mad-enable")),
    ("no-signed-zeros", Some("-cl-no-signed-zeros")),
    ("unsafe", Some("-cl-unsafe-math-optimizations")),
    ("finite", Some("-cl-finite-math-only")),
    ("fast-relaxed", Some("-cl-fast-relaxed-math")),
    ("native", None),
];
const MAD: usize = 0;
const NO_SIGNED_ZEROS: usize = 1;
const UNSAFE: usize = 2;
const FINITE: usize = 3;
const FAST_RELAXED: usize = 4;
const NATIVE: usize = 5;

/// Liberties that a device may take with a model's arithmetic. All are off by default, and any
/// one gives up the same-bits promise.
///
/// ```
/// use smc_cl::MathOptions;
///
/// let options: MathOptions = "mad,native".parse()?;
/// assert_eq!(options, MathOptions::default().mad(true).native(true));
/// assert_eq!(options.compiler_flags(), "-cl-mad-enable");
/// assert!(options.is_native() && !options.is_exact());
/// # Ok::<(), smc_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct MathOptions([bool; OPTIONS.len()]);

impl MathOptions {
    /// `mad`: `a * b + c` may be one less accurate operation.
    pub fn mad(self, on: bool) -> Self {
        self.with(MAD, on)
    }

    /// `no-signed-zeros`: the sign of zero may be ignored.
    pub fn no_signed_zeros(self, on: bool) -> Self {
        self.with(NO_SIGNED_ZEROS, on)
    }

    /// `unsafe`: expressions may be rearranged. It implies the two above.
    pub fn unsafe_math(self, on: bool) -> Self {
        self.with(UNSAFE, on)
    }

    /// `finite`: the compiler may assume that no value is infinite or NaN.
    pub fn finite(self, on: bool) -> Self {
        self.with(FINITE, on)
    }

    /// `fast-relaxed`: all four above, and less accurate built-in functions.
    pub fn fast_relaxed(self, on: bool) -> Self {
        self.with(FAST_RELAXED, on)
    }

    /// `native`: the hardware's `native_*` functions in place of ours.
    pub fn native(self, on: bool) -> Self {
        self.with(NATIVE, on)
    }

    /// Whether every option is off.
    pub fn is_exact(self) -> bool {
        self == Self::default()
    }

    /// Whether [`Self::native`] is on. It changes the source, so it has no compiler flag.
    pub fn is_native(self) -> bool {
        self.0[NATIVE]
    }

    /// The options as the OpenCL compiler spells them, separated by spaces.
    pub fn compiler_flags(self) -> String {
        let flags: Vec<_> = self.chosen().filter_map(|(_, flag)| flag).collect();
        flags.join(" ")
    }

    /// Our maths needs to know of these flags, since rearranging would break its exact form.
    pub(crate) fn refuse_flags_in(options: &str) -> Result<(), Error> {
        let is_given = |flag| options.split_whitespace().any(|given| given == flag);
        match OPTIONS.iter().find(|(_, flag)| flag.is_some_and(is_given)) {
            Some((name, Some(flag))) => Err(Error::setting(
                "build options",
                format!("in place of {flag}, give `{name}` to `OpenCl::with_math`"),
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn allows_rearranging(self) -> bool {
        self.0[UNSAFE] || self.0[FAST_RELAXED]
    }

    pub(crate) fn allows_fusing(self) -> bool {
        self.0[MAD] || self.allows_rearranging()
    }

    fn with(mut self, option: usize, on: bool) -> Self {
        self.0[option] = on;
        self
    }

    fn chosen(self) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let options = OPTIONS.into_iter().zip(self.0);
        options.filter_map(|(option, on)| on.then_some(option))
    }
}

/// The names, separated by commas: nothing when all are off.
impl fmt::Display for MathOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.chosen().map(|(name, _)| name).collect();
        f.pad(&names.join(","))
    }
}

impl FromStr for MathOptions {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        let known = OPTIONS.map(|(name, _)| name);
        let mut names = list
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty());
        names.try_fold(Self::default(), |options, name| {
            let option = known.iter().position(|known| *known == name);
            let option = option.ok_or_else(|| Error::unknown("maths option", name, known))?;
            Ok(options.with(option, true))
        })
    }
}
