"""One training loop, and one short file for each method. `catalog` and `settings` do not import torch."""
