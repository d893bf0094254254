"""What comes after a run: a look at each image, and a model in one file."""
