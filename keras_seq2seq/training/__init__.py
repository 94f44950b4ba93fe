"""Runs that can be resumed, and what `train` adds to stock `model.fit`.

`run` prepares the data, and `run_callback` has the order of events in `fit`. It calls on
`checkpoints`, `validation`, `divergence` and `outputs`. `train` makes a run of its options.
"""
