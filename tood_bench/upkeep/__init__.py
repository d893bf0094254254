"""Looks after a results folder: status, clean, prune and merge."""
