"""What a run leaves: the mean of its best epochs as its model, a model card, and its history."""

import csv
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.data.batches import Batches
from keras_seq2seq.errors import notify
from keras_seq2seq.evaluation.scores import VALIDATION_SCORES
from keras_seq2seq.file_names import CARD_FILE, CURVE_FILE, HISTORY_FILE
from keras_seq2seq.models.fit_defaults import choose_term_style
from keras_seq2seq.models.interface import manifest_of, record_training
from keras_seq2seq.plotting import plot_learning_curve
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.provenance import Imported, Trained
from keras_seq2seq.runtime.summary import summary_lines, summary_of
from keras_seq2seq.training.checkpoints import (
    Arrays,
    Checkpoints,
    finite,
    learnt_weights,
    values_of,
)

Validate = Callable[[dict[str, Any]], float]  # fills the logs, and returns the score
_SCORES = {name: score.label for name, score in VALIDATION_SCORES.items()} | {"val_loss": "loss"}
# The Hub refuses a card with a licence that it does not list. These are on its list.
_LISTED_LICENSE = r"apache-2\.0|mit|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0"
_SEAL = "<!-- Training rewrites this file only while nobody has edited it. {} -->\n"
_TEXT = """\
---
{front_matter}---

# An encoder-decoder for keras-seq2seq

To use it, give this folder, or `hf://OWNER/NAME` once it is on the Hugging Face Hub:

```sh
keras-seq2seq generate FOLDER < sources.txt
```

## What it is

```text
{summary}
```

Any scores are from greedy search on the pairs that chose the best epoch, and not from a test set.

"""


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


def write_model_card(folder: Path, manifest: Manifest) -> None:
    """A README that the user has written or edited stays as it is."""
    path = folder / CARD_FILE
    if os.path.lexists(path) and not _is_untouched(path):
        return
    fields = {"library_name": "keras-seq2seq", "tags": ["keras", "text2text-generation"]}
    text = _TEXT.format(
        front_matter=yaml.safe_dump(fields | _inherited(manifest.provenance.imported)),
        summary="\n".join(summary_lines(summary_of(manifest))),  # no line can close the fence
    )
    with atomic_path(path) as draft:
        draft.write_text(_sealed(text), encoding="utf-8")


def _inherited(origin: Imported | None) -> dict[str, Any]:
    fields = {}
    if origin and origin.revision and re.fullmatch(r"[\w.-]+/[\w.-]+", origin.checkpoint):
        fields["base_model"] = origin.checkpoint
    if origin and origin.license:
        listed = re.fullmatch(_LISTED_LICENSE, origin.license)
        name = re.sub("[^a-z0-9.]+", "-", origin.license.lower())
        fields |= {"license": name} if listed else {"license": "other", "license_name": name}
    return fields


def _sealed(text: str) -> str:
    return text + _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:16])


def _is_untouched(path: Path) -> bool:
    try:
        card = path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        return False
    return card == _sealed(card.rpartition("<!--")[0])


def write_history(folder: Path, rows: Sequence[dict[str, float]]) -> None:
    with atomic_path(folder / HISTORY_FILE) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    with atomic_path(folder / CURVE_FILE) as draft:
        plot_learning_curve(rows).savefig(draft, dpi=120)
