"""Which results of the first release a later fix has changed, judged by what they stored.

They count as outdated until their suite scores them again. The same calibrators' other results stay finished.
"""

import math
from collections.abc import Iterable

from tood_bench.records import WITHDRAWN, EvaluationStep, Run, Score
from tood_bench.scoring.facts import EvaluationFacts
from tood_bench.store.history import History

CALIBRATORS = ("vim", "nnguide", "ash", "mds", "rmds")
_WIDTHS = {"resnet32": 64, "convnet": 64, "resnet18": 512, "resnet50": 2048, "vit_b_16": 768}
_RECTIFIED = ("resnet32", "convnet", "resnet18", "resnet50")


def withdrawals(histories: Iterable[History]) -> dict[str, str]:
    """As entries of the current versions."""
    return {
        WITHDRAWN + score.id: "1"
        for history in histories
        for score in history.rest
        if isinstance(score, Score) and score.calibrator in CALIBRATORS
        for step in history.rest
        if isinstance(step, EvaluationStep) and step.evaluation_id == score.evaluation_id
        if _may_mislead(history.run, score, step.facts)
    }


def _may_mislead(run: Run, score: Score, facts: EvaluationFacts) -> bool:
    backbone, tasks = run.settings.get("backbone.name", ""), facts["energy"]["tasks"]
    if score.calibrator == "ash":  # It needs features that sum to more than 0.
        return backbone not in _RECTIFIED or run.settings.get("backbone.final_relu") is False
    if score.calibrator in ("vim", "nnguide"):  # They need positive logits, which an energy exceeds by a little.
        return any(task["quantiles"][1] <= math.log(1 + len(tasks)) for task in tasks)
    # A covariance from one to two images a feature was not shrunk. Each class takes one image.
    width, images = _WIDTHS.get(backbone), facts["memory_images"]
    classes = 10 * len(tasks)
    return score.settings.get("calibrator.shrinkage") is None and (not width or width <= images < 2 * width + classes)
