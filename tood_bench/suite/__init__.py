"""The YAML schema, and its expansion into runs with stable identities. Nothing here imports torch."""
