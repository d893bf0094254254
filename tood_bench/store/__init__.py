"""The database of results. This is the only package that knows SQL."""

from tood_bench.store.database import Store
from tood_bench.store.results import Entry, Result, Selection, distinguish, variants, with_auto_settled

__all__ = ["Entry", "Result", "Selection", "Store", "distinguish", "variants", "with_auto_settled"]
