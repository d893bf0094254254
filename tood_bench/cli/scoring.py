"""`tood-bench score`."""

import json

from tood_bench.cli.running import conclude, exit_on_failures
from tood_bench.cli.terminal import say
from tood_bench.recording.scoring import Request, scored
from tood_bench.store import variants


def score_folder(request: Request, as_json: bool) -> None:
    with scored(request) as (store, entries, notes):
        for note in notes:
            say(note)
        if request.results or request.db:
            say(f"Stored in {store.name}.")
        if not as_json:
            conclude(store, entries)
            return
        variant = variants(entries)
        summaries = {f"{r.score.calibrator} {variant[r.score.id]}".strip(): r.summary for r in store.results(entries)}
        print(json.dumps(summaries, indent=2))
        exit_on_failures(entries)
