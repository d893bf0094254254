"""Whether this machine can be trusted, and how fast it is. It needs no data."""
