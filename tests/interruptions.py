"""Runs the command line in a child process that is signalled at a chosen moment."""

import itertools
import multiprocessing
import os
import sys
from pathlib import Path

# Children are forked from a server that has torch loaded, which makes hundreds of them affordable.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "tood_bench.runner.worker",
        "tood_bench.continual.run",
        "tood_bench.continual.check",
        "tood_bench.cli.running",
        "torch._dynamo",
        "timm",
    ]
)


def start(folder, arguments, moment=None, signal=None):
    """Its messages go to log.txt in the folder."""
    process = CONTEXT.Process(target=_live, args=(folder, arguments, moment, signal))
    process.start()
    return process


def status_of(process):
    process.join()
    return process.exitcode


def _live(folder, arguments, moment, signal):
    from sqlalchemy.orm import SessionTransaction

    from tood_bench.cli import main
    from tood_bench.learners.loop import TaskTraining

    moments = itertools.count()

    def watched(function):
        def call(*given, **named):
            if next(moments) == moment:
                os.kill(os.getpid(), signal)
            return function(*given, **named)

        return call

    # A moment is the start of a step, or of any act that makes work last.
    for owner, name in ((TaskTraining, "step"), (Path, "replace"), (Path, "unlink"), (SessionTransaction, "commit")):
        setattr(owner, name, watched(getattr(owner, name)))
    os.chdir(folder)
    sys.stdout = sys.stderr = Path("log.txt").open("a", buffering=1, encoding="utf-8")  # noqa: SIM115
    main(arguments)
