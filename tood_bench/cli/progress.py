"""One display for all the runs of a command: bars on a terminal, and a line for each task in a log."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from tood_bench.cli.status import learner_labels
from tood_bench.cli.terminal import console, count, duration, say
from tood_bench.data.contents import Watch
from tood_bench.runs.pending import Event, PendingRun
from tood_bench.store import Store

SECONDS_BETWEEN_LOG_LINES = 60


def bars() -> Progress:
    output = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    stage = TextColumn("{task.fields[stage]}", markup=False)
    return Progress(
        *columns, stage, console=output, transient=True, refresh_per_second=2, disable=not output.is_terminal
    )


def add_bar(progress: Progress, label: str, total: int) -> Callable[[int], None]:
    if progress.disable:
        say(f"{label}: {count(total, 'image')}")
    return partial(progress.advance, progress.add_task(label, total=total, stage=""))


@contextmanager
def watching() -> Iterator[Watch]:
    with bars() as progress:
        yield partial(add_bar, progress)


class RunDisplay:
    """Also the one writer of the database: it collects whatever a worker says that it has posted."""

    def __init__(self, progress: Progress, pending_runs: Sequence[PendingRun], store: Store) -> None:
        self.progress, self.store = progress, store
        self.left = {pending.token: pending.work for pending in pending_runs}
        self.overall = progress.add_task(count(len(pending_runs), "run"), total=sum(self.left.values()), stage="")
        learners = learner_labels([each.planned.run for each in pending_runs])
        self.labels = {
            each.token: f"{run.dataset} {learners[run.id]} seed {run.seed}"
            for each in pending_runs
            for run in [each.planned.run]
        }
        self.tasks: dict[str, TaskID] = {}
        self.stages: dict[str, str] = {}
        self.work_done, self.runs_ended = 0.0, 0
        self.started = self.logged = time.monotonic()

    def begin(self, pending: PendingRun) -> None:
        if pending.token in self.tasks:  # It starts again after a card's fault.
            return
        self.tasks[pending.token] = self.progress.add_task(
            self.labels[pending.token], total=self.left[pending.token], stage=""
        )

    def update(self, pending: PendingRun, event: Event) -> None:
        token, label = pending.token, self.labels[pending.token]
        work = min(event.work + event.kept_work, self.left[token])
        self.left[token] -= work
        self.work_done += min(event.work, work)
        self.stages[token] = event.stage or self.stages.get(token, "")
        self.progress.update(self.tasks[token], advance=work, stage=self.stages[token])
        self.progress.update(self.overall, advance=work, stage=self._estimate())
        if event.note:
            self.progress.console.print(f"{label}: {event.note}", soft_wrap=True)
        if event.has_posted:
            self.store.collect()
        if self.progress.disable and time.monotonic() - self.logged > SECONDS_BETWEEN_LOG_LINES:
            self.logged = time.monotonic()
            say(f"{label}: {self.stages[token]}; {self._estimate()}")

    def end(self, pending: PendingRun) -> None:
        self.store.collect()
        self.progress.remove_task(self.tasks.pop(pending.token))
        self.progress.advance(self.overall, self.left[pending.token])
        self.left[pending.token] = 0
        self.runs_ended += 1
        estimate = f"; {self._estimate()}" if any(self.left.values()) and self.work_done else ""
        line = f"[{self.runs_ended}/{len(self.left)}] {self.labels[pending.token]} has ended{estimate}"
        self.progress.console.print(line, soft_wrap=True)

    def _estimate(self) -> str:
        if not self.work_done:
            return "no estimate yet"
        return f"about {duration(sum(self.left.values()) * (time.monotonic() - self.started) / self.work_done)} left"
