"""A regression run's whole way, in order.

suite     reads the YAML, and opens a `bundled` dataset or a user's `table`
plan      expands it into runs, with their identities
run       makes a seed's `splits`, trains a method of the `catalog` in the `loop`, and has `scoring` measure it
"""
