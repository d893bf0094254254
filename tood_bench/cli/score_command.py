"""The options of `tood-bench score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tood_bench.cli.options import DATA, DataRoot, Overrides


def score(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of step_0.npz, step_1.npz and so on.")],
    calibrator: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A name, or an entry such as '{name: knn, k: 5}'. "
            "By default the suite's, or else the paper's three, and task_likeness if the files have features.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print {calibrator: {metric: value}}.")] = False,
    results: Annotated[Path | None, Option(metavar="DIR", help="Also store the results there, for reports.")] = None,
    suite: Annotated[
        str | None,
        Option("--suite", metavar="SUITE", help="Join this suite's table, if a Recorder tested on its images."),
    ] = None,
    settings: Overrides = None,
    data_root: DataRoot = DATA,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="The dataset's name in reports. By default, the recorded one or own.")
    ] = None,
    learner: Annotated[
        str | None, Option(metavar="NAME", help="The learner's name. By default, the recorded one or the folder's.")
    ] = None,
    seed: Annotated[
        int | None,
        Option(min=0, max=2**32 - 1, metavar="N", help="The seed of these outputs. By default, the recorded one or 1."),
    ] = None,
    db: Annotated[
        str | None,
        Option(metavar="URL", help="Also store the results in PostgreSQL. With --results, TOOD_BENCH_DB by default."),
    ] = None,
) -> None:
    """Score outputs that you saved from your own training code."""
    from tood_bench.cli.scoring import score_folder
    from tood_bench.recording.scoring import Request

    request = Request(folder, calibrator or [], suite, settings or [], data_root, results, db, dataset, learner, seed)
    score_folder(request, as_json)
