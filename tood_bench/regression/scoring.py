"""From a method's predictions to the values that are stored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tood_bench import metrics
from tood_bench.errors import UserError
from tood_bench.metrics.selective import thinned
from tood_bench.outputs import Floats
from tood_bench.regression.detectors import Detector
from tood_bench.regression.splits import Prediction, Rows, Splits

Predictions = Mapping[str, Prediction]
"""Under the names of `Splits.inputs`."""

SMALLEST_SD = 1e-6
"""Members can agree to the last bit, where a density would be infinite. Below this lies float32's rounding."""
MOST_DRAWN_ROWS = 160


def describe_predictions(splits: Splits, predictions: Predictions) -> dict[str, Any]:
    """What the method's predictions and its own uncertainty show, whatever the calibrator."""
    calibration = splits.calibration.y - predictions["calibration"].mean
    tested = {"id": (splits.test, predictions["test"]), "ood": (splits.ood, predictions["ood"])}
    values: dict[str, Any] = {}
    for side, (rows, prediction) in tested.items():
        residuals, sd = rows.y - prediction.mean, prediction.uncertainty
        values[f"mse_{side}"] = np.mean(residuals**2)
        values[f"conformal_cov90_{side}"], values["conformal_width90_id"] = metrics.conformal_intervals(
            calibration, residuals
        )
        values[f"unc_{side}"] = sd.mean()
        values[f"typicality_{side}"] = metrics.typicality(rows.y, prediction.mean, sd.clip(min=SMALLEST_SD)).mean()
        if prediction.epistemic is not None and prediction.aleatoric is not None:
            values[f"epistemic_var_{side}"] = prediction.epistemic.mean()
            values[f"aleatoric_var_{side}"] = prediction.aleatoric.mean()
    values["ood_unc_gap"] = values["unc_ood"] - values["unc_id"]

    losses, uncertainty = (splits.test.y - predictions["test"].mean) ** 2, predictions["test"].uncertainty
    values["aurc"], values["excess_aurc"] = metrics.aurc(losses, uncertainty), metrics.excess_aurc(losses, uncertainty)
    values["rej20_risk"], values["rej20_cov"] = metrics.risk_at_rejection(losses, uncertainty)
    values["target_scale"] = float(splits.targets.sd)
    facts = {
        "metrics": {name: float(value) for name, value in sorted(values.items())},
        "curve": thinned(metrics.risk_coverage(losses, uncertainty)),
    }
    return facts | ({"fit": _fit(splits, predictions["grid"])} if "grid" in predictions else {})


def detect(detector: Detector, splits: Splits, predictions: Predictions) -> dict[str, float]:
    test, ood = detector.score(splits.test.x, predictions["test"]), detector.score(splits.ood.x, predictions["ood"])
    found = metrics.detection(test, ood)
    if not np.ptp(np.concatenate([test, ood])):
        raise UserError(f"It gives every row the same score, {test[0]:g}.")
    return found._asdict()


def _fit(splits: Splits, prediction: Prediction) -> dict[str, Any]:
    """Enough to draw a fit of one feature from the database alone. The feature is back in its own unit."""

    def unscaled(x: Floats) -> list[float]:
        return splits.features.undo(x)[:, 0].tolist()

    def points(rows: Rows) -> dict[str, list[float]]:
        shown = rows.take(np.arange(0, len(rows), -(-len(rows) // MOST_DRAWN_ROWS)))
        return {"x": unscaled(shown.x), "y": shown.y.round(4).tolist()}

    is_low = splits.ood.x[:, 0] < np.median(splits.train.x)
    sides = [unscaled(splits.ood.x[side]) for side in (is_low, ~is_low) if side.any()]
    bands = {"mean": prediction.mean, "uncertainty": prediction.uncertainty}
    if prediction.epistemic is not None:
        bands["epistemic_sd"] = np.sqrt(prediction.epistemic)
    return {
        "x": unscaled(splits.inputs()["grid"]),
        **{name: values.round(4).tolist() for name, values in bands.items()},
        "train": points(splits.train),
        "ood": points(splits.ood),
        "ood_ranges": [[min(side), max(side)] for side in sides],
    }
