"""A benchmark suite for out-of-distribution detection in continual learners."""

__version__ = "0.1.0"
