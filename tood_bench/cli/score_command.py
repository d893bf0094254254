"""The options of `tood-bench score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def score(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of step_0.npz, step_1.npz and so on.")],
    calibrator: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="A name, or an entry such as '{name: knn, k: 5}'. "
            "By default the paper's three, and neighbour_anchor if the files have features.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print {calibrator: {metric: value}}.")] = False,
    results: Annotated[Path | None, Option(metavar="DIR", help="Also store the results there, for reports.")] = None,
    dataset: Annotated[str, Option(metavar="NAME", help="The dataset's name in reports.")] = "own",
    learner: Annotated[str | None, Option(metavar="NAME", help="The learner's name. By default, the folder's.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The seed that these outputs came from.")] = 1,
    db: Annotated[str | None, Option(metavar="URL", help="Also store the results in PostgreSQL.")] = None,
) -> None:
    """Score outputs that you saved from your own training code."""
    from tood_bench.cli.scoring import score_folder
    from tood_bench.continual.saved import Labels

    score_folder(
        folder, calibrator or [], Labels.of(dataset, learner or folder.resolve().name, seed), as_json, results, db
    )
