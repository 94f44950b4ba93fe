"""What the scripts here share. Each reads a job, and prints each round's tokens and seconds."""

import json
import pickle
import sys
import time
from pathlib import Path
from types import SimpleNamespace

PAD, START = 0, 1
DROPOUT = SMOOTHING = 0.1


def read_job():
    job = SimpleNamespace(**pickle.loads(Path(sys.argv[1]).read_bytes()))
    job.batches = job.warm_up + job.timed
    return job


class Clock:
    """The warm-up counts as a first round. After each round it waits for a line on stdin."""

    def __init__(self, job, targets):
        self._ends = range(len(job.warm_up), len(targets) + 1, job.steps)
        self._tokens = [int((ids != PAD).sum()) for ids in targets]
        self._first = self._step = 0
        self._started = time.perf_counter()

    def tick(self, loss):
        """Reading the loss waits for the step to end."""
        assert float(loss) < float("inf")
        self._step += 1
        if self._step in self._ends:
            seconds = time.perf_counter() - self._started
            print(json.dumps([sum(self._tokens[self._first : self._step]), seconds]), flush=True)
            input()
            self._first, self._started = self._step, time.perf_counter()


def fit(model, dataset, job, targets):
    import keras

    clock = Clock(job, targets)
    ticks = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: clock.tick(logs["loss"])
    )
    model.fit(dataset, callbacks=[ticks], shuffle=False, verbose=0)
