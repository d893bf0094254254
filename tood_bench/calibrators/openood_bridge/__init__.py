"""The `openood` package in both directions: its postprocessors as calibrators, and calibrators in its Evaluator."""
