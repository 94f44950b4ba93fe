"""Checkpoints: raw variables and a run's progress, in .npz files, which carry checksums.

A `.keras` file would not do. It leaves out dropout's random state, and merges LoRA's factors.
Frozen weights go in a file of their own, named by its contents, which checkpoints share.
"""

import errno
import hashlib
import json
import zipfile
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_seq2seq.atomic import atomic_path, discard
from keras_seq2seq.errors import InputError, check_format_version, notify
from keras_seq2seq.training.folder import FORMAT_VERSION, RunFolder
from keras_seq2seq.training.progress import LossTrend, Progress
from keras_seq2seq.training.variables import (
    LOCALITY,
    LOSS_SCALE,
    Arrays,
    frozen_weights,
    state_variables,
    values_of,
)

_KEPT = 2


class CheckpointFiles:
    """The last two checkpoints, the last sound one, and the frozen and best weights they name."""

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path / "checkpoints"
        self._writes = folder.writes

    def newest(self) -> Progress | None:
        """The progress in the newest checkpoint that is whole."""
        damaged = []
        for path in reversed(self._all("step")):
            if (progress := _progress_if_whole(path)) is None:
                damaged.append(path)
                continue
            for each in damaged if self._writes else ():
                discard(each.with_suffix(".damaged"))
                each.replace(each.with_suffix(".damaged"))
            return progress
        if damaged:
            raise InputError(
                f"Every checkpoint in {self._path} is damaged. Train in another folder, --from "
                "this run's model if it has one."
            )
        return None

    def go_back(self, step: int) -> Progress | None:
        """Makes the checkpoint of that step the newest, or else the nearest whole one."""
        paths, wanted = self._all("step"), self._file("step", step)
        earlier = [path for path in paths if path <= wanted]
        for path in [*reversed(earlier), *paths[len(earlier) :]]:
            if progress := _progress_if_whole(path):
                if self._writes:
                    self._discard(each for each in reversed(paths) if each > path)
                return progress
        return None

    def save(self, model: keras.Model, arrays: Arrays, progress: Progress) -> None:
        """`arrays` are the values of the model's `state_variables`."""
        if not self._writes:
            return
        frozen = {name: arrays[name] for name in frozen_weights(model)}
        digest = _digest(frozen) if frozen else None
        if digest and not self._frozen_file(digest).exists():
            self._write(self._frozen_file(digest), frozen)
        record = {"format_version": FORMAT_VERSION, "frozen": digest, **asdict(progress)}
        own = {name: array for name, array in arrays.items() if name not in frozen}
        own["progress"] = np.array(json.dumps(record).encode())
        self._write(self._file("step", progress.step), own)
        self._discard(set(self._all("step")[:-_KEPT]) - {self._file("step", progress.sound_step)})

    def restore(self, model: keras.Model, step: int) -> None:
        variables = state_variables(model)
        path = self._file("step", step)
        digest = _record_in(path).get("frozen")
        frozen = self._frozen(digest, model) if digest else {}
        with np.load(path) as file:
            stored = ChainMap(frozen, file)
            odd = sorted(set(variables) ^ set(stored) - {"progress"})
            odd += [n for n in variables if n in stored and stored[n].shape != variables[n].shape]
            if odd := [name for name in odd if not name.startswith((LOSS_SCALE, LOCALITY))]:
                raise InputError(
                    f"{path} is from another model or optimizer: they differ in {odd[0]}. To go "
                    "on, give what the run started with. For a new run, choose another folder."
                )
            for name in (name for name in variables if name in stored):
                variables[name].assign(stored[name])

    def save_weights(self, weights: Arrays, step: int) -> None:
        if self._writes:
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

    def _frozen(self, digest: str, model: keras.Model) -> Arrays:
        """If their file is lost, a model that has the very same weights replaces it."""
        path = self._frozen_file(digest)
        try:
            with np.load(path) as stored:
                return dict(stored)
        except Exception as error:  # as in `_progress_if_whole`
            if path.exists() and not _is_damage(error):
                raise
            problem = f"{path} is {f'damaged ({error})' if path.exists() else 'missing'}."
        frozen = values_of(frozen_weights(model))
        if _digest(frozen) != digest:
            raise InputError(
                f"{problem} It holds the run's frozen weights. Put it back, or give a model with "
                "the very same ones."
            )
        notify(f"{problem} The model has the same frozen weights, so it is written again.")
        if self._writes:
            self._write(path, frozen)
        return frozen

    def _discard(self, checkpoints: Iterable[Path]) -> None:
        """The files that only they need go with them."""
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
        return _progress_in(path)
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own
        if not _is_damage(error):
            raise
        notify(f"{path} is damaged ({error}). Trying another checkpoint.")
        return None


def _progress_in(path: Path) -> Progress:
    record = _record_in(path)
    return Progress(
        record["step"],
        record["history"],
        [tuple(each) for each in record["best"]],
        LossTrend(**record["trend"]) if record.get("trend") else None,
        record.get("sound_step", 0),
        record.get("rate_factor", 1.0),
    )


def _is_damage(error: Exception) -> bool:
    """A drive that fails for a moment, or a newer format, says nothing against the file."""
    failing_drive = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return not (failing_drive or isinstance(error, InputError | MemoryError))
