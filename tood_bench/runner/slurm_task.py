"""What a Slurm job does on its node."""

import os
import pickle
import signal
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from tood_bench.records import Failure
from tood_bench.registry.source import find_modules_in
from tood_bench.runs.folder import RunFolder
from tood_bench.runs.pending import Event
from tood_bench.store.inbox import Inbox


@dataclass(frozen=True)
class SlurmTask:
    folder: RunFolder
    pending: bytes
    """Unpickled only once users' modules can be found."""
    device: str
    cpus: int
    suite_folder: Path
    working_folder: Path

    def __call__(self) -> None:
        _always_leave_when_warned()
        # Where Slurm does not confine a job, torch would start a thread for every core of the node.
        os.environ.setdefault("OMP_NUM_THREADS", str(self.cpus))
        try:
            os.chdir(self.working_folder)  # Relative paths mean what they meant to the command.
            find_modules_in(self.suite_folder, self.working_folder)
            from tood_bench.runner.worker import work_alone

            pending = pickle.loads(self.pending)
        except Exception as error:
            reason = f"It could not start on its Slurm node: {type(error).__name__}: {error}"
            Inbox(self.folder.results).post([Failure(self.folder.run_id, reason)])
            raise
        work_alone(pending, self.device, _log)

    def checkpoint(self) -> Any:
        """submitit requeues what this gives. All state is in the run's checkpoints, so that is the same task."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _always_leave_when_warned() -> None:
    """submitit requeues from a signal handler, whose errors would be blamed on the calibrator that it interrupted."""
    from submitit import JobEnvironment

    warning = signal.Signals[f"SIG{JobEnvironment.USR_SIG}"]
    requeue: Any = signal.getsignal(warning)

    def leave(number: int, frame: FrameType | None) -> None:
        try:
            requeue(number, frame)
        except Exception:
            traceback.print_exc()
        sys.exit(1)

    signal.signal(warning, leave)


def _log(event: Event) -> None:
    if event.stage or event.note:
        print(event.note or event.stage, file=sys.stderr, flush=True)
