"""Reads the outputs that users save from their own training code: one `step_<t>.npz` for each checkpoint.

files       finds and opens them
arrays      checks each array, and cuts a head of full width to the seen classes
step        joins them into `Outputs`, unless `normalised` or `overlap` finds that they would mislead
"""

from tood_bench.scoring.saved.files import has_features, step_files
from tood_bench.scoring.saved.step import Step, checked_step, open_step, read_step

__all__ = ["Step", "checked_step", "has_features", "open_step", "read_step", "step_files"]
