"""Looks after a results folder: status, clean and merge."""
