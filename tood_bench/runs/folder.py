"""A run's files. No path is stored anywhere, so a results folder can be moved."""

import json
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open


@dataclass(frozen=True)
class RunFolder:
    results: Path
    run_id: str

    @property
    def path(self) -> Path:
        return self.results / "runs" / self.run_id

    @property
    def lock(self) -> Path:
        """Held by the one process that may touch this folder. It lies outside, so that `clean` can leave it."""
        return self.results / "locks" / f"{self.run_id}.lock"

    def checkpoint(self, task: int) -> Path:
        return self.path / f"task-{task}.safetensors"

    @property
    def unfinished_task(self) -> Path:
        return self.path / "unfinished-task.safetensors"

    @property
    def features(self) -> Path:
        return self.path / "features"

    @property
    def delivered(self) -> Path:
        """How far the current command has posted its results, for when Slurm starts it again."""
        return self.path / "delivered"

    @property
    def submission(self) -> Path:
        return self.results / "slurm" / f"{self.run_id}.job"

    @property
    def board(self) -> Path:
        return self.results / "tensorboard" / self.run_id

    @property
    def traceback(self) -> Path:
        return self.path / "traceback.txt"

    def kept_tasks(self, tasks: int) -> int:
        """How many checkpoints are there, counting from the first."""
        return next((task for task in range(tasks) if not self.checkpoint(task).exists()), tasks)

    def lineage(self, task: int) -> list[str]:
        """The hash of a checkpoint's weights, after those of all before it. Only its header is read."""
        try:
            with safe_open(self.checkpoint(task), "numpy") as file:
                parts = dict(pair["tuple"] for pair in json.loads((file.metadata() or {})["layout"])["dict"])
            return list(dict(pair["tuple"] for pair in parts["progress"]["dict"])["weights"]["list"])
        except FileNotFoundError, SafetensorError, KeyError, ValueError, TypeError:
            return []
