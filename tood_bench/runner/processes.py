"""Spreads runs over worker processes: one for each slot, replaced if it dies or its card fails.

A general pool would not do: a slot is tied to its device, reports as it works, and can be retired.
"""

import multiprocessing
import os
import signal
import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

import torch

from tood_bench.data.streaming import BUDGET_VARIABLE, decoded_budget
from tood_bench.runner.worker import device_failure, post_failure, work, work_alone
from tood_bench.runs.failures import DeviceError
from tood_bench.runs.pending import Event, PendingRun

FAULTS_OF_A_CARD = 2
"""So many in a row retire it."""
CARDS_OF_A_RUN = 3
"""A run that has failed on so many is itself to blame."""
_KILLED = -9


class Display(Protocol):
    def begin(self, pending: PendingRun) -> None: ...

    def update(self, pending: PendingRun, event: Event) -> None: ...

    def end(self, pending: PendingRun) -> None: ...


def run_here(runs: Sequence[PendingRun], device: str, display: Display) -> None:
    for pending in runs:
        display.begin(pending)
        work_alone(pending, device, partial(display.update, pending))
        display.end(pending)


class Processes:
    def __init__(self, devices: Sequence[str], display: Display, environment: Mapping[str, str]) -> None:
        """`devices` has that of each slot."""
        threads = max(1, torch.get_num_threads() // len(devices))
        environment = {**environment, BUDGET_VARIABLE: str(decoded_budget() / len(devices) / 1e9)}
        self.slots, self.display = [_Slot(device, threads, environment) for device in devices], display
        self.waiting: deque[PendingRun] = deque()
        self.faults: Counter[str] = Counter()
        self.failed_on: dict[str, set[str]] = {}
        self.last_fault = ""

    def run(self, runs: Sequence[PendingRun]) -> None:
        self.waiting.extend(runs)
        try:
            while busy := self._hand_out():
                for connection in wait(list(busy)):
                    self._receive(busy[connection])
        finally:
            for slot in self.slots:
                slot.stop()
        for pending in self.waiting:  # Every card has been retired.
            self.display.begin(pending)
            self._fail(pending, self.last_fault)

    def _hand_out(self) -> dict[Any, _Slot]:
        for slot in sorted(self.slots, key=lambda slot: self.faults[slot.device]):
            if slot.pending is None and self.waiting and self.faults[slot.device] < FAULTS_OF_A_CARD:
                self.display.begin(self.waiting[0])
                slot.give(self.waiting.popleft(), self.faults[slot.device])
        return {slot.connection: slot for slot in self.slots if slot.pending}

    def _receive(self, slot: _Slot) -> None:
        pending = slot.pending
        assert pending is not None
        try:
            message = slot.connection.recv()
        except EOFError, ConnectionError:
            slot.process.join()
            self._fail(pending, _obituary(slot.process.exitcode))
            slot.stop()
            return
        if isinstance(message, OSError):
            raise message
        if isinstance(message, DeviceError):
            self._after_fault(slot, pending, message)
        elif message is None:
            slot.pending = None
            if self.faults[slot.device] < FAULTS_OF_A_CARD:
                self.faults[slot.device] = 0
            self.display.end(pending)
        else:
            self.display.update(pending, message)

    def _after_fault(self, slot: _Slot, pending: PendingRun, error: DeviceError) -> None:
        device, cards = slot.device, self.failed_on.setdefault(pending.token, set())
        slot.stop()
        cards.add(device)
        if error.is_the_runs_own or len(cards) >= CARDS_OF_A_RUN:
            self._fail(pending, device_failure(device, error))
            return
        # One fault ends every process on a card, and counts once.
        self.faults[device] = max(self.faults[device], slot.faults_before + 1)
        self.last_fault = device_failure(device, error)
        outcome = "is retired" if self.faults[device] >= FAULTS_OF_A_CARD else "gets a new process"
        self.display.update(pending, Event(note=f"{device} failed ({error}), and {outcome}. The run is not lost."))
        self.waiting.append(pending)

    def _fail(self, pending: PendingRun, reason: str) -> None:
        post_failure(pending, reason)
        self.display.end(pending)


class _Slot:
    def __init__(self, device: str, threads: int, environment: Mapping[str, str]) -> None:
        self.device, self.threads, self.environment = device, threads, environment
        self.pending: PendingRun | None = None
        self.process: Any = None
        self.connection: Any = None
        self.faults_before = 0

    def give(self, pending: PendingRun, faults_before: int) -> None:
        if self.process is None:
            context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
            self.connection, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs, self.device, self.threads, self.environment))
            self.process.start()
            theirs.close()
        self.pending, self.faults_before = pending, faults_before
        with suppress(ConnectionError):  # Receiving finds that it has died.
            self.connection.send(pending)

    def stop(self) -> None:
        if self.process is not None and self.process.pid is not None:
            self.connection.close()
            self.process.terminate()
            self.process.join()
        self.process = self.pending = None


def _obituary(exit_code: int) -> str:
    if exit_code == _KILLED:
        return "Its process was killed, most likely for want of memory. Use fewer --jobs; it resumes where it stopped."
    return f"Its process ended with status {exit_code}. It resumes from its last checkpoint."


def _serve(connection: Connection, device: str, threads: int, environment: Mapping[str, str]) -> None:
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent handles it.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.environ.update(environment)
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    with suppress(EOFError, ConnectionError):
        while True:
            pending = connection.recv()
            try:
                work(pending, device, connection.send)
                connection.send(None)
            except (OSError, DeviceError) as error:
                connection.send(error)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
