"""A run's folder: who may write in it, and what it was made with. Imports no TensorFlow."""

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import (
    UNFINISHED,
    PathLike,
    atomic_path,
    clear_unless_in_use,
    discard,
    local_path,
)
from keras_seq2seq.errors import InputError, check_format_version, notify
from keras_seq2seq.file_names import CURVE_FILE, HISTORY_FILE, MODEL_FILE, RUN_RECORD
from keras_seq2seq.text.tokenizer import Tokenizer, describe_tokenizer
from keras_seq2seq.training.upgrade import upgraded_record

FORMAT_VERSION = 4
_DIGESTS = {
    "training_data": "training data",
    "validation_data": "validation data",
    "vocabularies": "vocabularies, languages or prefix",
}


class RunFolder:
    """Opening one locks it against other processes. Of several workers, only the first writes."""

    def __init__(self, path: PathLike) -> None:
        self.path = local_path(path)
        self.model = self.path / MODEL_FILE
        self.tokenizer = self.path / "tokenizer.json"
        self.writes = _is_first_worker()
        self._record_file = self.path / RUN_RECORD
        self.path.mkdir(parents=True, exist_ok=True)
        import filelock  # the commands import this module, also where only ONNX files are run

        # One lock for the whole process, so that a notebook's cell can run twice.
        self._lock = filelock.FileLock(
            self.path.resolve() / ".lock", timeout=0, thread_local=False, is_singleton=True
        )
        for name in MODEL_FILE, HISTORY_FILE, CURVE_FILE:
            if (self.path / name).exists() and not self._record_file.exists():
                raise in_the_way(self.path / name)
        self.lock()
        self.record = self._read_record()  # the settings with which its run began

    def lock(self) -> None:
        if not self.writes or self._lock.is_locked:
            return
        try:
            self._lock.acquire()
        except TimeoutError:
            raise InputError(
                f"Another process is training in {self.path}. Wait for it, or choose another "
                "folder."
            ) from None
        except NotImplementedError:
            notify(f"{self.path} cannot be locked. Start no second process on it.")
            return
        for pattern in (f"{UNFINISHED}*", f"*/{UNFINISHED}*"):  # left by a process that was killed
            for scratch in self.path.glob(pattern):
                clear_unless_in_use(scratch)

    def unlock(self) -> None:
        self._lock.release(force=True)

    def say(self, line: str) -> None:
        """On stderr. The worker that writes speaks for all."""
        if self.writes:
            print(line, file=sys.stderr)

    @property
    def started(self) -> bool:
        """A run that failed before it learnt anything may start again with other settings."""
        runs = [self.path, *self.path.glob("member-*")]
        saved = {each.name for run in runs for each in run.glob("checkpoints/step-*")}
        has_model = any((run / MODEL_FILE).exists() for run in runs)
        learnt = has_model or bool(saved - {"step-000000000.npz"})
        return learnt and self._record_file.exists()

    def require(self, **settings: Any) -> None:
        """Refuses settings that differ from the run's own, and records those that it lacks."""
        for name, value in json.loads(json.dumps(settings)).items():
            if (earlier := self.record.setdefault(name, value)) != value:
                raise self.difference(name, earlier, value)

    def difference(self, name: str, earlier: Any, now: Any) -> InputError:
        what = _DIGESTS.get(
            name, f"settings: {name.rstrip('_')} was {earlier!r} and is now {now!r}"
        )
        return InputError(
            f"{self.path} holds a run with different {what}. To go on with it, give what it "
            "started with. For a new run, choose another folder."
        )

    def require_tokenizer(self, tokenizer: Tokenizer) -> None:
        """A new run replaces no tokenizer's file but that of the same tokenizer."""
        described = json.dumps(describe_tokenizer(tokenizer)).encode()
        foreign = self.tokenizer.exists() and not self._record_file.exists()
        if foreign and self.tokenizer.read_bytes() != described:
            raise in_the_way(self.tokenizer)
        self.require(vocabularies=hashlib.sha256(described).hexdigest())

    def chosen(self, name: str, given: Any, default: Any) -> Any:
        """What is given, or else what the run began with, or else the default."""
        return self.record.get(name, default) if given is None else given

    def member(self, number: int) -> Path:
        """The folder of an ensemble's member, which is a run of its own."""
        return self.path / f"member-{number}"

    def cache(self, limits: Any) -> Path:
        """The folder for the tokenized pairs. Its name follows from what they are made of."""
        key = hashlib.sha256(repr([limits, *map(self.record.get, _DIGESTS)]).encode()).hexdigest()
        wanted = self.path / f"tokenized-{key[:16]}"
        for stale in set(self.path.glob("tokenized-" + "[0-9a-f]" * 16)) - {wanted}:
            discard(stale)
        return wanted

    def start(self, tokenizer: Tokenizer | None = None) -> None:
        """Records the required settings."""
        if self.writes and not self.started:
            if tokenizer:
                tokenizer.save(self.tokenizer)
            with atomic_path(self._record_file) as draft:
                record = {"format_version": FORMAT_VERSION, **self.record}
                draft.write_text(json.dumps(record, indent=2), encoding="utf-8")

    def _read_record(self) -> dict[str, Any]:
        if not self._record_file.exists():
            return {}
        try:
            record = dict(json.loads(self._record_file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{self._record_file} is damaged, or is not a run's: {error}"
            ) from None
        if "format_version" not in record:
            raise in_the_way(self._record_file)
        check_format_version(str(self.path), record["format_version"], FORMAT_VERSION)
        if record.pop("format_version") < FORMAT_VERSION:
            record = upgraded_record(record)
        return record if self.started else {}


def in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} exists already, and is not from a run that can go on. Choose another folder, or "
        "delete it."
    )


def _is_first_worker() -> bool:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        task = config.get("task", {})
        first = "chief" if "chief" in config.get("cluster", {}) else "worker"
        return (task.get("type", first), int(task.get("index", 0))) == (first, 0)
    except (ValueError, AttributeError) as error:
        raise InputError(f"TF_CONFIG does not describe a cluster and a task: {error}") from None
