"""From one checkpoint's outputs to the numbers that are stored, and from those to a run's summaries."""
