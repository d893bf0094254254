"""The learning rate of a step."""

import math

from tood_bench.learners.settings import TrainingSettings


def learning_rate(settings: TrainingSettings, step: int, steps: int) -> float:
    """Drops and the warm-up are shares of a stage's steps or, from 1 up, epochs."""

    def step_of(moment: float) -> int:
        return round((moment if moment < 1 else moment / settings.epochs) * steps)

    rising = step_of(settings.warmup)
    if step < rising:
        return settings.lr * (step + 1) / rising
    if settings.schedule == "cosine":
        return settings.lr * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2
    return settings.lr * settings.drop_factor ** sum(step >= max(1, step_of(drop)) for drop in settings.drops)
