"""Ranking a run's epochs, averaging the best, and saving them as its model."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_seq2seq.data.batches import Batches
from keras_seq2seq.errors import notify
from keras_seq2seq.evaluation.scores import VALIDATION_SCORES
from keras_seq2seq.models.fit_defaults import choose_term_style
from keras_seq2seq.models.interface import manifest_of, record_training
from keras_seq2seq.runtime.provenance import Trained
from keras_seq2seq.training.checkpoints import (
    Arrays,
    Checkpoints,
    finite,
    learnt_weights,
    values_of,
)
from keras_seq2seq.training.reports import write_model_card

Validate = Callable[[dict[str, Any]], float]  # fills the logs, and returns the score
_SCORES = {name: score.label for name, score in VALIDATION_SCORES.items()} | {"val_loss": "loss"}


class BestWeights:
    """Keeps those of the `count` best epochs. Their ranking is `progress.best`."""

    def __init__(
        self, checkpoints: Checkpoints, count: int, record: Trained, batches: Batches
    ) -> None:
        self._files, self._count, self._record, self._batches = checkpoints, count, record, batches
        self._folder, self._model = checkpoints.folder, checkpoints.model
        self._progress, self._variables = checkpoints.progress, learnt_weights(self._model)

    @contextmanager
    def candidate(self) -> Iterator[Arrays]:
        """Puts the optimizer's moving average, if any, in the model. Yields the model's weights."""
        trained = values_of(self._variables)
        self._model.optimizer.finalize_variable_values(self._model.trainable_weights)
        yield finite(values_of(self._variables))
        self._assign(trained)

    def rank(self, weights: Arrays, score: float) -> bool:
        """Stores them if they are among the best, and says whether they are the very best.

        Of equal scores the later one wins.
        """
        progress = self._progress
        entry = (score, progress.step)
        progress.best = sorted([*progress.best, entry])[::-1][: self._count]
        if entry in progress.best:
            self._files.save_weights(weights, progress.step)
        return entry == progress.best[0]

    def save_final_model(self, validate: Validate | None) -> None:
        """It gets the mean of the best epochs, unless `validate` scores that below the best one."""
        steps = [step for _, step in self._progress.best[: self._count]]
        kept = len(steps) > 1 and self._save_mean_of(steps, validate)
        if steps and not kept and not self._save_mean_of(steps[:1], None):
            notify(f"The best weights are lost, so {self._folder.model} is left as it was.")

    def save_model(self, logs: dict[str, Any] | None = None, step: int | None = None) -> None:
        """With the weights that it has now, which are from `step` and gave `logs`."""
        step = step or self._progress.step
        logs = logs or next((row for row in self._progress.history if row["step"] == step), {})
        scores = {name: float(logs[key]) for key, name in _SCORES.items() if key in logs}
        record_training(self._model, replace(self._record, steps=step, scores=scores))
        choose_term_style(self._model, self._batches)
        manifest = manifest_of(self._model)  # it reads variables, so every worker must
        if self._folder.writes:
            self._model.save(self._folder.model)
            write_model_card(self._folder.path, manifest)
            return
        with tempfile.TemporaryDirectory() as scratch:  # every worker takes part in reading
            self._model.save(Path(scratch, self._folder.model.name))

    def _save_mean_of(self, steps: list[int], validate: Validate | None) -> bool:
        """False if their weights are lost, or if the best epoch alone scores higher."""
        if (weights := self._files.mean_weights(steps)) is None:
            return False
        self._assign(weights)
        logs: dict[str, Any] = {}
        if validate and validate(logs) < self._progress.best[0][0]:
            self._folder.say(f"The mean of {len(steps)} epochs scores below the best of them.")
            return False
        self.save_model(logs, max(steps))
        self._folder.say(f"The model has the weights of step {', '.join(map(str, sorted(steps)))}.")
        return True

    def _assign(self, weights: Arrays) -> None:
        for name in filter(weights.__contains__, self._variables):
            self._variables[name].assign(weights[name])
