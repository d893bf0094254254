"""Arguments in, messages out. Each command imports what it needs, so that the quick ones stay quick."""

import errno
import io
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from tood_bench.cli.commands import app
from tood_bench.errors import UserError

MOST_LINES = 25
SPINS_BEFORE_SLEEP = 1000
"""Of a waiting OpenMP thread. GNU's default of 300,000 holds a busy core against the very thread that it waits for."""


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. Every file is written atomically, so any moment is a safe one to stop."""


def main(arguments: Sequence[str] | None = None) -> None:
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(SPINS_BEFORE_SLEEP))  # Read once, when torch is imported.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        app(arguments, prog_name="tood-bench")
    except UserError as error:
        _leave(str(error), 1)
    except Stopped as stop:
        _leave("Stopped. What was finished is kept: run the same command again to go on.", 128 + stop.args[0])
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _leave("The disk is full. What was finished is kept: free some space, and run the same command again.", 1)
        _leave(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _stop(number: int, _: FrameType | None) -> None:
    raise Stopped(number)


def _leave(message: str, status: int) -> None:
    lines = message.splitlines()
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 2 : -1] = [f"... and {len(lines) - MOST_LINES + 1:,} more."]
    print(*lines, sep="\n", file=sys.stderr)
    sys.exit(status)
