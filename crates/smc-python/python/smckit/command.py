"""The `smc` command."""

import signal
import sys
from typing import NoReturn

from . import _native
from .model import Model, checked_model
from .native import Attachments


def run_command(model: Model | None = None) -> NoReturn:
    """Runs the whole command line for your model on this process's arguments, and exits. Without one, it is `smc`."""
    attachments = Attachments()
    spec = None if model is None else attachments.encode(checked_model(model)._spec)
    # Python's own handler would wait until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.stdout.flush()
    sys.exit(_native.command(spec, attachments.files, sys.argv))
