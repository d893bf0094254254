"""Spreads runs over worker processes: one for each slot, replaced if it dies."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

from tood_bench.records import Failure
from tood_bench.runs.pending import Event, PendingRun
from tood_bench.store.inbox import Inbox


class Display(Protocol):
    def begin(self, pending: PendingRun) -> None: ...

    def update(self, pending: PendingRun, event: Event) -> None: ...

    def end(self, pending: PendingRun) -> None: ...


def run_here(pending_runs: Sequence[PendingRun], device: str, display: Display) -> None:
    from tood_bench.runner.worker import work

    for pending in pending_runs:
        display.begin(pending)
        work(pending, device, partial(display.update, pending))
        display.end(pending)


def run_in_processes(pending_runs: Sequence[PendingRun], devices: Sequence[str], display: Display) -> None:
    import torch

    waiting, threads = deque(pending_runs), max(1, torch.get_num_threads() // len(devices))
    slots = [_Slot(device, threads) for device in devices]
    try:
        while True:
            for slot in slots:
                if slot.pending is None and waiting:
                    display.begin(waiting[0])
                    slot.give(waiting.popleft())
            busy = {slot.connection: slot for slot in slots if slot.pending}
            if not busy:
                return
            for connection in wait(list(busy)):
                busy[connection].receive(display)
    finally:
        for slot in slots:
            slot.stop()


class _Slot:
    def __init__(self, device: str, threads: int) -> None:
        self.device, self.threads = device, threads
        self.pending: PendingRun | None = None
        self.process: Any = None
        self.connection: Any = None

    def give(self, pending: PendingRun) -> None:
        if self.process is None:
            context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
            self.connection, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs, self.device, self.threads))
            self.process.start()
            theirs.close()
        self.pending = pending
        with suppress(ConnectionError):  # `receive` finds that it has died.
            self.connection.send(pending)

    def receive(self, display: Display) -> None:
        pending = self.pending
        assert pending is not None
        try:
            message = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            Inbox(pending.folder.results).post([Failure(pending.planned.run.id, _obituary(self.process.exitcode))])
            self.process = message = None
        if isinstance(message, OSError):
            raise message
        if message is None:
            self.pending = None
            display.end(pending)
        else:
            display.update(pending, message)

    def stop(self) -> None:
        if self.process is not None and self.process.pid is not None:
            self.connection.close()
            self.process.terminate()
            self.process.join()


def _obituary(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "Its process was killed, most likely for want of memory. Use fewer --jobs; it resumes where it stopped."
    return f"Its process ended with status {exit_code}. It resumes from its last checkpoint."


def _serve(connection: Connection, device: str, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent handles it.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    import torch
    from threadpoolctl import threadpool_limits

    from tood_bench.runner.worker import work

    torch.set_num_threads(threads)
    threadpool_limits(threads)
    with suppress(EOFError, ConnectionError):
        while True:
            pending = connection.recv()
            try:
                work(pending, device, connection.send)
                connection.send(None)
            except OSError as error:
                connection.send(error)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
