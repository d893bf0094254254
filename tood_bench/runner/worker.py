"""Carries out one pending run, in whichever process. It writes files only, never the database."""

import errno
from contextlib import nullcontext

import torch
from filelock import FileLock, Timeout

from tood_bench.files import UNFINISHED
from tood_bench.records import Failure
from tood_bench.runner.kinds import KINDS
from tood_bench.runs.failures import explain
from tood_bench.runs.hardware import choose_device, keep_freed_memory
from tood_bench.runs.pending import Event, Listener, PendingRun
from tood_bench.store.inbox import Inbox


def work(pending: PendingRun, device_name: str, listen: Listener) -> None:
    """A run's own failure is posted as its result. Only a full disk, which would fail every run, is raised."""
    folder, run = pending.folder, pending.planned.run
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
        pending.planned.check_unedited()
        kind, device = KINDS[run.kind], choose_device(device_name)
        keep_freed_memory()
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            kind.stage(kind.run)(pending, device, listen)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        Inbox(folder.results).post([Failure(run.id, explain(error, folder))])
        listen(Event(has_posted=True))
    finally:
        lock.release()
