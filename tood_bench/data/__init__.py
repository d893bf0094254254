"""Benchmarks, image lists, the cache, task streams and augmentation. Only `sources` and `augment` import torch."""
