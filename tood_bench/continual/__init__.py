"""A continual run's whole way, in order.

suite         reads the YAML, with `schedule` and `calibration`
plan          expands it into runs: each has a `config`, an `identity`, and caveats from `paper`;
              `freshness` says whether its images are still those of the stored results
check         finds the `images`, and makes a `smoke_check` of every method, with a `plug_in_trial` of a user's
run           for each task:
  training      takes the learner to its next checkpoint, while `watching` reports each epoch
  evaluation    turns that into outputs, through one forward pass in `features`, with a calibration `memory`
                and `tood_bench.scoring` turns those into records
  A frozen backbone's `forward` pass goes into the `feature_cache`, and its `pretrained_weights` into no checkpoint.
  A detector that trains the head gets a `head_copy`.
saved         joins at that last step, with outputs from a user's own training code, and `saved_seeds` pools them
"""
