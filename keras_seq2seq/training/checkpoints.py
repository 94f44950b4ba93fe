"""Checkpoints: raw variables and a run's progress, in .npz files, which carry checksums.

A `.keras` file would not do. It leaves out dropout's random state, and merges LoRA's factors.
Frozen weights go in a file of their own, named by its contents, which checkpoints share.
"""

import errno
import hashlib
import json
import time
import zipfile
from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_seq2seq.atomic import atomic_path, discard
from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_layers import all_layers, own_statistics
from keras_seq2seq.backend.keras_muon import LeanMuon
from keras_seq2seq.backend.keras_optimizers import inner_optimizer
from keras_seq2seq.errors import InputError, check_format_version, notify
from keras_seq2seq.layers import positions
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.objectives.optimizers import rate_factor, scale_rate
from keras_seq2seq.training.divergence import NOT_FINITE, Diverged
from keras_seq2seq.training.folder import FORMAT_VERSION, RunFolder
from keras_seq2seq.training.progress import LossTrend, Progress

_KEPT = 2
Arrays = dict[str, np.ndarray]
_LOSS_SCALE = "loss_scale"  # only float16 has it, and a run may change its precision
# A run that began without local positions may get them, with no bias.
_LOCALITY = f"model.{positions.LOCALITY}."


class Checkpoints:
    """The last two checkpoints, the last sound one, and the frozen and best weights they name.

    `progress` is the newest one's at once. The model gets its state in `start`.
    """

    def __init__(self, folder: RunFolder, model: Seq2Seq) -> None:
        self.folder, self.model, self._path = folder, model, folder.path / "checkpoints"
        newest = self._newest()
        if newest is None and folder.model.exists():
            raise InputError(
                f"{folder.path} has a model but no checkpoint, so its run cannot go on. Train in "
                "another folder, --from this one."
            )
        self.progress = newest or Progress()

    def start(self) -> None:
        """Resumes from the newest checkpoint, or else saves the first."""
        model, folder = self.model, self.folder
        # Its variables look like Adam's, so a checkpoint would not tell them apart.
        folder.require(muon=isinstance(inner_optimizer(model), LeanMuon))
        if not model.optimizer.built:
            with backend.scope_of(model):
                model.optimizer.build(model.trainable_variables)
        began = time.monotonic()
        newest = self._newest() if folder.started else None
        step, mean = newest.step if newest else -1, backend.mean_over_workers(model)
        if mean([abs(mean([step])[0] - step)])[0] > 1e-3:
            raise InputError(f"The workers see different files in {folder.path}. Share it.")
        if newest is None:
            assert model.tokenizer is not None
            folder.start(model.tokenizer)
            self.save()
        else:
            self.restore(newest)
            folder.say(f"Resuming from step {newest.step}.")
        self._note_saved(began)  # reading one takes about as long as writing

    def save(self) -> None:
        began, model, progress = time.monotonic(), self.model, self.progress
        backend.attach_state(model)
        progress.rate_factor = rate_factor(model)
        arrays = finite(values_of(state_variables(model)))  # every worker takes part in reading
        frozen = {name: arrays.pop(name) for name in _frozen_weights(model)}
        digest = _digest(frozen) if frozen else None
        if digest and not self._frozen_file(digest).exists():
            self._write(self._frozen_file(digest), frozen)
        record = {"format_version": FORMAT_VERSION, "frozen": digest, **asdict(progress)}
        arrays["progress"] = np.array(json.dumps(record).encode())
        self._write(self._file("step", progress.step), arrays)
        self._discard(set(self._all("step")[:-_KEPT]) - {self._file("step", progress.sound_step)})
        self._note_saved(began)

    def restore(self, progress: Progress) -> None:
        """Gives the model the state of that step's checkpoint."""
        model, path = self.model, self._file("step", progress.step)
        variables, digest = state_variables(model), _record_in(path).get("frozen")
        with np.load(path) as file:
            stored = ChainMap(self._frozen(digest) if digest else {}, file)
            odd = sorted(set(variables) ^ set(stored) - {"progress"})
            odd += [n for n in variables if n in stored and stored[n].shape != variables[n].shape]
            if odd := [name for name in odd if not name.startswith((_LOSS_SCALE, _LOCALITY))]:
                raise InputError(
                    f"{path} is from another model or optimizer: they differ in {odd[0]}. To go "
                    "on, give what the run started with. For a new run, choose another folder."
                )
            for name in filter(stored.__contains__, variables):
                variables[name].assign(stored[name])
        scale_rate(model, progress.rate_factor / rate_factor(model))
        vars(self.progress).update(vars(progress))  # in place, since the dataset reads it

    def roll_back(self) -> bool:
        """Restores the last sound checkpoint, or the nearest whole one, and deletes later ones."""
        paths, wanted = self._all("step"), self._file("step", self.progress.sound_step)
        earlier = [path for path in paths if path <= wanted]
        for path in [*reversed(earlier), *paths[len(earlier) :]]:
            if progress := _progress_if_whole(path):
                self._discard(each for each in reversed(paths) if each > path)
                self.restore(progress)
                return True
        return False

    def save_weights(self, weights: Arrays, step: int) -> None:
        self._write(self._file("weights", step), weights)

    def mean_weights(self, steps: Iterable[int]) -> Arrays | None:
        """None, with a notice, if a file cannot be read."""
        total: Arrays = {}
        paths = [self._file("weights", step) for step in steps]
        for path in paths:
            try:
                with np.load(path) as stored:
                    total = {name: total.get(name, 0) + stored[name] for name in stored.files}
            except Exception as error:  # as in `_progress_if_whole`
                notify(f"{path} cannot be read ({error}).")
                return None
        return {name: summed / len(paths) for name, summed in total.items()}

    def _note_saved(self, began: float) -> None:
        self.saved_at, self.saved_step = time.monotonic(), self.progress.step
        self.seconds_to_save = self.saved_at - began

    def _newest(self) -> Progress | None:
        """The progress in the newest checkpoint that is whole."""
        damaged = []
        for path in reversed(self._all("step")):
            if (progress := _progress_if_whole(path)) is None:
                damaged.append(path)
                continue
            for each in damaged if self.folder.writes else ():
                discard(each.with_suffix(".damaged"))
                each.replace(each.with_suffix(".damaged"))
            return progress
        if damaged:
            raise InputError(
                f"Every checkpoint in {self._path} is damaged. Train in another folder, --from "
                "this run's model if it has one."
            )
        return None

    def _frozen(self, digest: str) -> Arrays:
        """If their file is lost, a model that has the very same weights replaces it."""
        path = self._frozen_file(digest)
        try:
            with np.load(path) as stored:
                return dict(stored)
        except Exception as error:  # as in `_progress_if_whole`
            if path.exists() and not _is_damage(error):
                raise
            problem = f"{path} is {f'damaged ({error})' if path.exists() else 'missing'}."
        frozen = values_of(_frozen_weights(self.model))
        if _digest(frozen) != digest:
            raise InputError(
                f"{problem} It holds the run's frozen weights. Put it back, or give a model with "
                "the very same ones."
            )
        notify(f"{problem} The model has the same frozen weights, so it is written again.")
        self._write(path, frozen)
        return frozen

    def _discard(self, checkpoints: Iterable[Path]) -> None:
        """The files that only they need go with them."""
        if not self.folder.writes:
            return
        for path in checkpoints:
            discard(path)
        unneeded = {*self._all("weights"), *self._path.glob("frozen-*.npz")}
        for path in self._all("step"):
            try:
                record = _record_in(path)
            except Exception as error:  # a damaged checkpoint needs nothing
                if _is_damage(error):
                    continue
                return
            unneeded -= {self._file("weights", step) for _, step in record["best"]}
            unneeded -= {self._frozen_file(record.get("frozen"))}
        for path in unneeded:
            discard(path)

    def _frozen_file(self, digest: str | None) -> Path:
        return self._path / f"frozen-{digest}.npz"

    def _file(self, kind: str, step: int) -> Path:
        return self._path / f"{kind}-{step:09}.npz"

    def _all(self, kind: str) -> list[Path]:
        return sorted(self._path.glob(f"{kind}-{'[0-9]' * 9}.npz"))

    def _write(self, path: Path, arrays: Mapping[str, Any]) -> None:
        if not self.folder.writes:
            return
        try:
            with atomic_path(path) as draft:
                np.savez(draft, **arrays)
        except OSError as error:
            cause = f"{error.strerror or error}. The earlier checkpoints are whole"
            raise OSError(error.errno, cause, str(path)) from error


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name, array in arrays.items():
        digest.update(f"{name} {array.shape}".encode())
        digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()[:16]


def _record_in(path: Path) -> dict[str, Any]:
    with np.load(path) as stored:
        record = json.loads(stored["progress"].item())
    check_format_version(str(path), record["format_version"], FORMAT_VERSION)
    return record


def _progress_if_whole(path: Path) -> Progress | None:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                raise zipfile.BadZipFile("a checksum is wrong")
        record = _record_in(path)
        progress = Progress(
            **{x.name: record[x.name] for x in fields(Progress) if x.name in record}
        )
        progress.best = [(score, step) for score, step in progress.best]
        progress.trend = record.get("trend") and LossTrend(**record["trend"])
        return progress
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own
        if not _is_damage(error):
            raise
        notify(f"{path} is damaged ({error}). Trying another checkpoint.")
        return None


def _is_damage(error: Exception) -> bool:
    """A drive that fails for a moment, or a newer format, says nothing against the file."""
    failing_drive = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return not (failing_drive or isinstance(error, InputError | MemoryError))


def learnt_weights(model: keras.Model) -> dict[str, Any]:
    """The trainable weights, and statistics such as batch normalisation's. Frozen ones are not."""
    statistics = [
        variable
        for layer in all_layers(model)
        if layer is not model.length_statistics
        for variable in own_statistics(layer)
    ]
    return _by_name("model", [*model.trainable_weights, *statistics])


def _frozen_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """Those of `state_variables` that training leaves as they are."""
    changing = [*learnt_weights(model).values(), *model.length_statistics.weights]
    frozen = {id(each) for each in model.weights if keras.backend.is_float_dtype(each.dtype)}
    frozen -= set(map(id, changing))
    return {name: each for name, each in state_variables(model).items() if id(each) in frozen}


def state_variables(model: keras.Model) -> dict[str, keras.Variable]:
    """The weights, the random state and the optimizer's variables."""
    optimizer = inner_optimizer(model)
    inner = set(map(id, optimizer.variables))
    metrics = set(map(id, model.metrics_variables))
    return {
        **_by_name("model", (v for v in model.variables if id(v) not in metrics)),
        **_by_name("optimizer", optimizer.variables),
        **_by_name(_LOSS_SCALE, (v for v in model.optimizer.variables if id(v) not in inner)),
    }


def _by_name(group: str, variables: Iterable[keras.Variable]) -> dict[str, keras.Variable]:
    """Gives names such as "optimizer.momentum.3".

    Whole paths would not do, since Keras numbers layers anew in each process.
    """
    seen: Counter[str] = Counter()
    named = {}
    for variable in {id(each): each for each in variables}.values():
        kind = variable.name.rsplit("_", 1)[-1]
        named[f"{group}.{kind}.{seen[kind]}"] = variable
        seen[kind] += 1
    return named


def finite(arrays: Arrays) -> Arrays:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise Diverged(NOT_FINITE)
    return arrays


def values_of(variables: Mapping[str, keras.Variable]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}
