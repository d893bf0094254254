"""Uncertainty for regression: the data, the methods and their scores."""
