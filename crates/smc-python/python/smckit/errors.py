"""Exceptions, which follow the variants of Rust's `smc::Error`, and warnings."""

import os
import sys
import warnings
from types import FrameType

import numpy as np


class Error(Exception):
    """The base of every exception that smc raises."""


class ModelError(Error, ValueError):
    """The model's definition has a mistake."""


class TracingError(ModelError, TypeError):
    """A traced value was used in a way that needs its number, which it does not have yet."""


class SettingError(Error, ValueError):
    """An option, or a parameter's name or value, is wrong."""


class DataError(Error, ValueError):
    """A table cannot be read, or holds a value that the model cannot observe."""


class CollapseError(Error):
    """No particle fits the data."""


class ParticleError(Error):
    """The model failed at a particle, as when a distribution's argument left its range."""


class WithheldError(Error):
    """An estimate cannot be trusted, so it is not given."""


class StalledError(Error):
    """A sampler's moves failed to mix, or its exponent could not rise."""


class CheckpointError(Error):
    """A checkpoint cannot be read or written, or is of another run."""


class SavedFitError(Error):
    """A saved fit cannot be read or written, or is of another model."""


class MemoryLimitError(Error, MemoryError):
    """The run would not fit in memory."""


class BackendError(Error):
    """A device or its driver failed, or there is no such device."""


class SmcWarning(UserWarning):
    """The base of every warning that smc gives."""


class DataWarning(SmcWarning):
    """A doubt about how a table was read."""


class DiagnosticWarning(SmcWarning):
    """A reason to doubt a result. The result's `warnings` have it too."""


_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (__file__, np.__file__))


def users_frame() -> tuple[FrameType | None, int]:
    """The innermost frame outside this package and NumPy, and its stack level for the caller."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str, category: type[SmcWarning]) -> None:
    warnings.warn(message, category, stacklevel=users_frame()[1])
