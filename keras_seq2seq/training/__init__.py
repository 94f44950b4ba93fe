"""What the `train` command adds to stock `model.fit`."""
