"""Carries out one pending run, in whichever process. It writes files only, never the database."""

import errno

from tood_bench.calibrators import computing_on
from tood_bench.files import UNFINISHED, locked
from tood_bench.records import Failure
from tood_bench.runner.kinds import KINDS
from tood_bench.runs.failures import DeviceError, explain
from tood_bench.runs.hardware import choose_device, computing, keep_freed_memory
from tood_bench.runs.pending import Event, Listener, PendingRun
from tood_bench.store.inbox import Inbox


def work(pending: PendingRun, device_name: str, listen: Listener) -> None:
    """A run's own failure is posted as its result. A full disk and a `DeviceError` are raised."""
    folder, run = pending.folder, pending.planned.run
    waiting = Event(stage="waiting", note="Another command is working on this run. Waiting for it.")
    with locked(folder.lock, lambda: listen(waiting)):
        try:
            for litter in folder.path.rglob(f"*{UNFINISHED}"):
                litter.unlink()
            pending.planned.check_unedited()
            kind, device = KINDS[run.kind], choose_device(device_name)
            keep_freed_memory()
            with computing(device, run.settings.get("precision", "float32")), computing_on(device):
                kind.stage(kind.run)(pending, device, listen)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            post_failure(pending, explain(error, folder))
            listen(Event(has_posted=True))


def work_alone(pending: PendingRun, device_name: str, listen: Listener) -> None:
    """Where no other device could take the run over."""
    try:
        work(pending, device_name, listen)
    except DeviceError as error:
        post_failure(pending, device_failure(device_name, error))


def post_failure(pending: PendingRun, reason: str) -> None:
    Inbox(pending.folder.results).post([Failure(pending.planned.run.id, reason)])


def device_failure(device: str, error: DeviceError) -> str:
    return f"On {device}: {error}. `tood-bench doctor` checks the card. The run resumes from its last checkpoint."
