"""`tood-bench score`."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tood_bench.calibrators.catalog import CALIBRATORS, OWN_CALIBRATOR, PAPER_CALIBRATORS
from tood_bench.cli.running import conclude, exit_on_failures
from tood_bench.cli.terminal import say
from tood_bench.continual.saved import Labels, score_saved, store_saved
from tood_bench.errors import Problems, located
from tood_bench.records import Score
from tood_bench.registry.source import find_modules_in
from tood_bench.scoring.saved import has_features
from tood_bench.store import Store, variants
from tood_bench.suite.document import parse_yaml
from tood_bench.suite.entries import read_entry
from tood_bench.suite.methods import ConfiguredMethod, configured


def score_folder(
    folder: Path, calibrators: Sequence[str], labels: Labels, as_json: bool, results: Path | None, db: str | None
) -> None:
    if not calibrators:
        calibrators = (*PAPER_CALIBRATORS, OWN_CALIBRATOR) if has_features(folder) else PAPER_CALIBRATORS
    records = score_saved(folder, _read_calibrators(calibrators), labels)
    scores = [record for record in records if isinstance(record, Score)]
    # Always through a store, so that these numbers are derived exactly as a run's are.
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(results or Path(scratch), db)
        if store_saved(store, records):
            say(
                f"Other files were stored as seed {labels.seed} of {labels.learner}. Their results are now outdated. "
                "If this is another seed, score both folders again, each with its own --seed."
            )
        if results or db:
            say(f"Stored in {store.name}.")
        stored = {entry.score.id: entry for entry in store.entries()}
        entries = [stored[score.id] for score in scores]
        if not as_json:
            conclude(store, entries)
            return
        variant = variants(entries)
        summaries = {f"{r.score.calibrator} {variant[r.score.id]}".strip(): r.summary for r in store.results(entries)}
        print(json.dumps(summaries, indent=2))
        exit_on_failures(entries)


def _read_calibrators(written: Sequence[str]) -> list[ConfiguredMethod]:
    find_modules_in(Path.cwd())
    problems, chosen = Problems(), []
    for text in written:
        with problems.noted():
            with located("--calibrator"):
                value = parse_yaml(text)
            chosen += configured(CALIBRATORS, read_entry(value, "--calibrator"), can_sweep=True)
    problems.raise_any()
    return chosen
