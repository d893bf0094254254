"""Carries out one assignment, in whichever process. It writes files only, never the database."""

import errno
from contextlib import nullcontext

import torch
from filelock import FileLock, Timeout

from tood_bench.files import UNFINISHED
from tood_bench.records import Failure
from tood_bench.runner.assignments import Assignment, Event, Listener
from tood_bench.runner.continual import run_continual
from tood_bench.runner.failures import explain
from tood_bench.runner.hardware import choose_device, keep_freed_memory
from tood_bench.runner.regression import run_regression
from tood_bench.store.inbox import Inbox

RUNNERS = {"continual": run_continual, "regression": run_regression}


def work(assignment: Assignment, device_name: str, listen: Listener) -> None:
    """A run's own failure is posted as its result. Only a full disk, which would fail every run, is raised."""
    folder, run = assignment.folder, assignment.job.run
    folder.lock.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.lock)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        listen(Event(stage="waiting", note="Another command is working on this run. Waiting for it."))
        lock.acquire()
    try:
        for litter in folder.path.rglob(f"*{UNFINISHED}"):
            litter.unlink()
        device = choose_device(device_name)
        keep_freed_memory()
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            RUNNERS[run.kind](assignment, device, listen)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        Inbox(folder.results).post([Failure(run.id, explain(error, folder))])
        listen(Event(has_posted=True))
    finally:
        lock.release()
