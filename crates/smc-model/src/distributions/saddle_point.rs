//! The two terms of Loader's saddle-point form of a density, in which large terms never cancel.

use smc_core::math::{Binary, Unary};

use crate::Real;

/// `excess` - ln(`ratio`), where `excess` is `ratio` - 1 with all its digits.
pub(super) fn deviance(ratio: Real, excess: Real) -> Real {
    ratio.binary(Binary::Deviance, excess)
}

/// ln(x!) less Stirling's approximation, for x >= 1.
pub(super) fn count_stirling_error(x: Real) -> Real {
    x.unary(Unary::StirlingError)
}

/// ln Γ(x + 1) less Stirling's approximation, for any positive x.
pub(super) fn stirling_error(x: Real) -> Real {
    let is_small = x.lt(1.0);
    let step_down = (x + 0.5).mul_add(x.ln_1p() - x.ln(), -1.0);
    count_stirling_error(is_small.pick(x + 1.0, x)) + is_small.pick(step_down, 0.0)
}
