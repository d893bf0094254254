"""A page of the images that a score gets most wrong, before and after calibration."""

import io
from base64 import b64encode
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from tood_bench.data.decoding import open_image
from tood_bench.deploy.inspection import UNCALIBRATED
from tood_bench.errors import UserError, suggestion
from tood_bench.files import write_atomically
from tood_bench.settings import spelled

THUMBNAIL = 96


def failures_page(
    images: pd.DataFrame, out: str | Path, *, calibrator: str | None = None, count: int = 12, title: str = "Failures"
) -> Path:
    """`images` is what `image_scores` gives. By default, Energy stands beside the first other score."""
    thresholds = images.attrs["thresholds"]
    after = spelled(calibrator or next((name for name in thresholds if name != UNCALIBRATED), UNCALIBRATED), thresholds)
    if after not in thresholds:
        raise UserError(f'There is no score "{after}". {suggestion(after, thresholds)}')
    scores = list(dict.fromkeys([UNCALIBRATED, after]))
    sections = [
        {"name": name, "is_id": is_id, "sides": [_side(its, by, scores, thresholds, count, is_id) for by in scores]}
        for (name, group), its in images.groupby(["set", "group"], sort=False)
        for is_id in [group == "id"]
    ]
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    write_atomically(
        Path(out),
        templates.get_template("failures.html").render(title=title, sections=sections).encode(errors="replace"),
    )
    return Path(out)


def _side(
    images: pd.DataFrame, by: str, scores: list[str], thresholds: dict[str, float], count: int, is_id: bool
) -> dict[str, Any]:
    worst = images.nsmallest(count, by) if is_id else images.nlargest(count, by)
    cards = [
        {
            "png": _thumbnail(row["path"]),
            "path": row["path"],
            "label": f"{row['label']}, task {row['task']}" if is_id else "",
            "prediction": row["prediction"] if isinstance(row["prediction"], str) else "",
            "verdicts": [(name, row[name], row[name] >= thresholds[name]) for name in scores],
        }
        for row in worst.to_dict("records")
    ]
    accepted = 100 * (images[by] >= thresholds[by]).mean()
    return {"score": by, "accepted": accepted, "threshold": thresholds[by], "cards": cards}


def _thumbnail(path: str) -> str:
    image, file = open_image(path), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(file, "png")
    return b64encode(file.getvalue()).decode()
