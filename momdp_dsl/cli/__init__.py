"""The momdp command: arguments and display only."""

import errno
import gc
import io
import os
import sys
from contextlib import suppress

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141
_WRITE_ERRORS = errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF


def main() -> None:
    # Importing makes many objects and no garbage, so collecting would only slow the start and the exit.
    gc.disable()
    from momdp_dsl.cli.app import app_for

    app = app_for(sys.argv[1:])
    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="momdp")
        finally:
            gc.freeze()
            print(end="", flush=True)
    except (OSError, SystemExit) as stop:
        # Typer answers a broken pipe with exit code 1, which would look like a failed verification.
        problem = stop if isinstance(stop, OSError) else stop.__context__
        if not (isinstance(problem, OSError) and problem.errno in _WRITE_ERRORS):
            raise
        sys.exit(_give_up_output(problem))


def _give_up_output(problem: OSError) -> int:
    """A reader that stops early, such as `head`, is no error."""
    if problem.errno != errno.EPIPE:
        with suppress(OSError):
            print(f"error: cannot write {problem.filename or 'the output'}: {problem.strerror}", file=sys.stderr)
    for stream in (1, 2):  # or Python would flush them as it exits, and fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    return BROKEN_PIPE if problem.errno == errno.EPIPE else BAD_INPUT
