"""A continual run's whole way, in order.

suite         reads the YAML, with `schedule` and `calibration`
plan          expands it into runs: each has a `config`, an `identity`, and caveats from `paper`
check         finds the `images`, and makes a `smoke_check` of every method, before any training
run           for each task:
  training      takes the learner to its next checkpoint
  evaluation    turns that into outputs, through one forward pass in `features`
                and `tood_bench.scoring` turns those into records
saved         joins at that last step, with outputs from a user's own training code
"""
