"""`tood-bench failures`, `package` and `predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tood_bench.cli.options import DATA, RESULTS, Database, DataRoot, Overrides, Results, Suite

Learner = Annotated[str, Option(metavar="NAME", help="The learner's name or label, or a run id.")]
Seed = Annotated[int | None, Option(metavar="N", help="Needed if the suite has several.")]
Calibrator = Annotated[
    str | None, Option(metavar="NAME", help="A name or label in the suite. By default its first that is not energy.")
]
Checkpoint = Annotated[int, Option(metavar="T", help="After this task, counted from 0. By default the last.")]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, mps, cuda or cuda:N.")]


def failures(
    suite: Suite,
    learner: Annotated[str | None, Option(metavar="NAME", help="The learner's name or label, or a run id.")] = None,
    outputs: Annotated[Path | None, Option(metavar="DIR", help="In place of --learner: a Recorder's folder.")] = None,
    seed: Seed = None,
    calibrator: Calibrator = None,
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("failures.html"),
    count: Annotated[int, Option(min=1, max=500, metavar="N", help="The images of each set and score.")] = 12,
    checkpoint: Checkpoint = -1,
    settings: Overrides = None,
    results: Results = RESULTS,
    data_root: DataRoot = DATA,
    device: Device = "auto",
    db: Database = None,
) -> None:
    """Write a page of the most accepted OOD images and the most rejected ID images."""
    from tood_bench.deploy.failures import failures_page
    from tood_bench.deploy.inspection import image_scores

    where = {"settings": settings or [], "results": results, "data_root": data_root, "db": db, "device": device}
    images = image_scores(suite, learner, seed, outputs=outputs, checkpoint=checkpoint, **where)
    title = f"Failures of {learner or (outputs and outputs.resolve().name)} in {Path(suite).stem}"
    print(f"Wrote {failures_page(images, out, calibrator=calibrator, count=count, title=title)}", file=sys.stderr)


def package(
    suite: Suite,
    learner: Learner,
    out: Annotated[Path, Option(metavar="MODEL", help="The file to write.")],
    seed: Seed = None,
    calibrator: Calibrator = None,
    checkpoint: Checkpoint = -1,
    settings: Overrides = None,
    results: Results = RESULTS,
    data_root: DataRoot = DATA,
    device: Device = "auto",
    db: Database = None,
) -> None:
    """Write a trained learner, with its calibrator and threshold, into one file."""
    from tood_bench.deploy import packaging

    where = {"settings": settings or [], "results": results, "data_root": data_root, "db": db, "device": device}
    name = packaging.package(suite, learner, out, seed=seed, calibrator=calibrator, checkpoint=checkpoint, **where)
    print(f"Wrote {out}, which scores by {name}.", file=sys.stderr)


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from package.")],
    images: Annotated[list[Path], Argument(metavar="IMAGES...", help="Image files, or folders of them.")],
    plug_in: Annotated[
        list[str] | None, Option(metavar="MODULE", help="A module of your own that the model may import.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Classify images, and say which are familiar: CSV on standard output."""
    from tood_bench.cli.terminal import count, say
    from tood_bench.deploy.model import Model
    from tood_bench.errors import UserError
    from tood_bench.report.formats.spreadsheet import write_rows

    if absent := [path for path in images if not path.exists()]:
        raise UserError(f"{absent[0]} is neither an image nor a folder.")
    loaded, found, unread = Model(model, device=device, plug_ins=plug_in or []), 0, 0
    write_rows([("path", "label", "score", "accepted")], sys.stdout)
    for prediction in loaded.predict(images):
        found, unread = found + 1, unread + bool(prediction.error)
        if prediction.error:
            say(prediction.error)
        else:
            write_rows([prediction[:4]], sys.stdout)
    if not found:
        raise UserError(f"There are no images in {', '.join(map(str, images))}.")
    if unread:
        say(f"{count(unread, 'file')} of {found:,} could not be read, and got no row.")
        raise typer.Exit(1)
