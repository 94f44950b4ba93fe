"""Runs that can be resumed, and what the `train` command adds to stock `model.fit`."""
