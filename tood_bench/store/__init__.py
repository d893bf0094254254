"""The database of results. This is the only package that knows SQL."""

from tood_bench.store.database import Store, database_url
from tood_bench.store.results import Result, Selection, StoreEntry, distinguish, variants, with_auto_settled

__all__ = ["Result", "Selection", "Store", "StoreEntry", "database_url", "distinguish", "variants", "with_auto_settled"]
