"""Checkpoints: raw variables and a run's progress, in .npz files, which carry checksums.

A `.keras` file would not do. It leaves out dropout's random state, and merges LoRA's factors.
"""

import errno
import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.errors import InputError, check_format_version, notify
from keras_seq2seq.training.folder import FORMAT_VERSION, RunFolder

Arrays = dict[str, np.ndarray]

_KEPT = 2
_LOSS_SCALE = "loss_scale"  # only float16 has it, and a run may change its precision


@dataclass
class Progress:
    step: int = 0  # the number of batches done, which is also the position in the data
    history: list[dict[str, float]] = field(default_factory=list)  # the logs of each epoch
    best: list[tuple[float, int]] = field(default_factory=list)  # (score, step), best first


class Checkpoints:
    """The last two checkpoints, and the weights at the steps that they name as the best."""

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path / "checkpoints"
        self._writes = folder.writes

    def newest(self) -> Progress | None:
        """The progress in the newest checkpoint that is whole."""
        damaged = []
        for path in reversed(self._all("step")):
            try:
                with zipfile.ZipFile(path) as archive:
                    if archive.testzip() is not None:
                        raise zipfile.BadZipFile("a checksum is wrong")
                progress = _progress_in(path)
            except Exception as error:  # zipfile, zlib, NumPy and json each have their own
                if not _is_damage(error):
                    raise
                notify(f"{path} is damaged ({error}). Trying the checkpoint before it.")
                damaged.append(path)
                continue
            for each in damaged if self._writes else ():
                each.replace(each.with_suffix(".damaged"))
            return progress
        if damaged:
            raise InputError(
                f"Every checkpoint in {self._path} is damaged. Train in another folder, --from "
                "this run's model if it has one."
            )
        return None

    def save(self, arrays: Arrays, progress: Progress) -> None:
        if not self._writes:
            return
        record = json.dumps({"format_version": FORMAT_VERSION, **asdict(progress)})
        self._write("step", progress.step, {**arrays, "progress": np.array(record.encode())})
        for path in self._all("step")[:-_KEPT]:
            path.unlink()
        needed = {step for path in self._all("step") for _, step in _best_in(path)}
        for path in set(self._all("weights")) - {self._file("weights", step) for step in needed}:
            path.unlink()

    def restore(self, model: keras.Model, step: int) -> None:
        variables = state_variables(model)
        path = self._file("step", step)
        with np.load(path) as stored:
            odd = sorted(set(variables) ^ set(stored.files) - {"progress"})
            odd += [n for n in variables if n in stored and stored[n].shape != variables[n].shape]
            if odd := [name for name in odd if not name.startswith(_LOSS_SCALE)]:
                raise InputError(
                    f"{path} is from another model or optimizer: they differ in {odd[0]}. To go "
                    "on, give what the run started with. For a new run, choose another folder."
                )
            for name in (name for name in variables if name in stored):
                variables[name].assign(stored[name])

    def save_weights(self, weights: Arrays, step: int) -> None:
        if self._writes:
            self._write("weights", step, weights)

    def mean_weights(self, steps: Iterable[int]) -> Arrays | None:
        """None, with a notice, if a file cannot be read."""
        total: Arrays = {}
        paths = [self._file("weights", step) for step in steps]
        for path in paths:
            try:
                with np.load(path) as stored:
                    total = {name: total.get(name, 0) + stored[name] for name in stored.files}
            except Exception as error:  # as in `newest`
                notify(f"{path} cannot be read ({error}).")
                return None
        return {name: summed / len(paths) for name, summed in total.items()}

    def _file(self, kind: str, step: int) -> Path:
        return self._path / f"{kind}-{step:09}.npz"

    def _all(self, kind: str) -> list[Path]:
        return sorted(self._path.glob(f"{kind}-{'[0-9]' * 9}.npz"))

    def _write(self, kind: str, step: int, arrays: Mapping[str, Any]) -> None:
        path = self._file(kind, step)
        try:
            with atomic_path(path) as draft:
                np.savez(draft, **arrays)
        except OSError as error:
            cause = f"{error.strerror or error}. The earlier checkpoints are whole"
            raise OSError(error.errno, cause, str(path)) from error


def learnt_weights(model: keras.Model) -> dict[str, Any]:
    """The trainable weights, and statistics such as batch normalisation's. Frozen ones are not."""
    statistics = [
        variable
        for layer in model._flatten_layers()
        if layer is not model.length_statistics
        for variable in layer._non_trainable_variables
        if keras.backend.is_float_dtype(variable.dtype)
    ]
    return by_name("model", [*model.trainable_weights, *statistics])


def state_variables(model: keras.Model) -> dict[str, keras.Variable]:
    """The weights, the random state and the optimizer's variables."""
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    inner = set(map(id, optimizer.variables))
    metrics = set(map(id, model.metrics_variables))
    return {
        **by_name("model", (v for v in model.variables if id(v) not in metrics)),
        **by_name("optimizer", optimizer.variables),
        **by_name(_LOSS_SCALE, (v for v in model.optimizer.variables if id(v) not in inner)),
    }


def by_name(group: str, variables: Iterable[keras.Variable]) -> dict[str, keras.Variable]:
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


def values_of(variables: Mapping[str, keras.Variable]) -> Arrays:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def _progress_in(path: Path) -> Progress:
    with np.load(path) as stored:
        record = json.loads(stored["progress"].item())
    check_format_version(str(path), record.pop("format_version"), FORMAT_VERSION)
    return Progress(record["step"], record["history"], [tuple(each) for each in record["best"]])


def _best_in(path: Path) -> list[tuple[float, int]]:
    try:
        return _progress_in(path).best
    except Exception:  # a damaged checkpoint needs nothing
        return []


def _is_damage(error: Exception) -> bool:
    """A drive that fails for a moment, or a newer format, says nothing against the file."""
    failing_drive = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return not (failing_drive or isinstance(error, InputError | MemoryError))
