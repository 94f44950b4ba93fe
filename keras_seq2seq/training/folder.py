"""A run's folder: who may write in it, and what it was made with. Imports no TensorFlow."""

import hashlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock

from keras_seq2seq.atomic import UNFINISHED, PathLike, atomic_path, discard, local_path
from keras_seq2seq.errors import InputError, check_format_version, notify
from keras_seq2seq.file_names import CURVE_FILE, HISTORY_FILE, MODEL_FILE, RUN_RECORD
from keras_seq2seq.text.tokenizer import Tokenizer, describe_tokenizer

FORMAT_VERSION = 4
_AFTER_TOKENIZING = ("packing", "copying", "variation", "optimizer")  # and so change no cached pair


class RunFolder:
    """Opening one locks it against other processes. Of several workers, only the first writes."""

    def __init__(self, path: PathLike) -> None:
        self.path = local_path(path)
        self.model = self.path / MODEL_FILE
        self.tokenizer = self.path / "tokenizer.json"
        self.writes = _is_first_worker()
        self._record = self.path / RUN_RECORD
        self.path.mkdir(parents=True, exist_ok=True)
        # One lock for the whole process, so that a notebook's cell can run twice.
        self._lock = filelock.FileLock(
            self.path.resolve() / ".lock", timeout=0, thread_local=False, is_singleton=True
        )
        for name in MODEL_FILE, HISTORY_FILE, CURVE_FILE:
            if (self.path / name).exists() and not self._record.exists():
                raise _in_the_way(self.path / name)
        self.lock()
        self.format_version = FORMAT_VERSION  # that with which its run began
        self._made_with = self._read_record()

    def lock(self) -> None:
        if not self.writes or self._lock.is_locked:
            return
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is training in {self.path}. Wait for it, or choose another "
                "folder."
            ) from None
        except NotImplementedError:
            notify(f"{self.path} cannot be locked. Start no second process on it.")
            return
        for pattern in (f"{UNFINISHED}*", f"*/{UNFINISHED}*"):  # left by a process that was killed
            for scratch in self.path.glob(pattern):
                with suppress(OSError):
                    discard(scratch)

    def unlock(self) -> None:
        self._lock.release(force=True)

    def say(self, line: str) -> None:
        """On stderr. The worker that writes speaks for all."""
        if self.writes:
            print(line, file=sys.stderr)

    @property
    def started(self) -> bool:
        """A run that failed before it learnt anything may start again with other settings."""
        saved = [each.name for each in self.path.glob("checkpoints/step-*")]
        learnt = self.model.exists() or any(name != "step-000000000.npz" for name in saved)
        return learnt and self._record.exists()

    def require(self, **settings: Any) -> None:
        """Refuses settings that differ from those with which the run started."""
        for name, value in json.loads(json.dumps(settings)).items():
            earlier = self._made_with.setdefault(name, value)
            if earlier != value:
                raise InputError(
                    f"{self.path} holds a run with {_difference(name, earlier, value)}. To go on "
                    "with it, give what it started with. For a new run, choose another folder."
                )

    def require_tokenizer(self, tokenizer: Tokenizer) -> None:
        """A new run replaces no tokenizer's file but that of the same tokenizer."""
        described = json.dumps(describe_tokenizer(tokenizer)).encode()
        foreign = self.tokenizer.exists() and not self._record.exists()
        if foreign and self.tokenizer.read_bytes() != described:
            raise _in_the_way(self.tokenizer)
        self.require(vocabularies=hashlib.sha256(described).hexdigest())

    def require_architecture(self, arguments: dict[str, Any]) -> None:
        """Compares those that both sides name, since a later release or Keras may have others."""
        earlier = self._made_with.get("architecture", {})
        self.require(architecture={k: arguments.get(k, v) for k, v in earlier.items()} or arguments)

    def begun_with(self, group: str, name: str, new: Any = None) -> Any:
        """A required setting, so that a run goes on as it began, or `new` for a new run."""
        return self._made_with.get(group, {}).get(name, new)

    def cache(self) -> Path:
        """The folder for the tokenized pairs. Its name follows from the required settings."""
        settings = {k: v for k, v in self._made_with.items() if k not in _AFTER_TOKENIZING}
        key = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
        wanted = self.path / f"tokenized-{key[:16]}"
        for stale in set(self.path.glob("tokenized-" + "[0-9a-f]" * 16)) - {wanted}:
            discard(stale)
        return wanted

    def start(self, tokenizer: Tokenizer) -> None:
        """Records the required settings."""
        if self.writes and not self.started:
            tokenizer.save(self.tokenizer)
            with atomic_path(self._record) as draft:
                record = {"format_version": FORMAT_VERSION, **self._made_with}
                draft.write_text(json.dumps(record, indent=2), encoding="utf-8")

    def _read_record(self) -> dict[str, Any]:
        if not self._record.exists():
            return {}
        try:
            record = dict(json.loads(self._record.read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self._record} is damaged, or is not a run's: {error}") from None
        if "format_version" not in record:
            raise _in_the_way(self._record)
        check_format_version(str(self.path), record["format_version"], FORMAT_VERSION)
        if not self.started:
            return {}
        self.format_version = record.pop("format_version")
        record.setdefault("copying", {"learn_copying": False})  # as in every run of version 1
        record.setdefault("variation", {"vary_case": False})  # and these in version 2 too
        record.setdefault("optimizer", {"muon": False})
        if self.format_version < 4 and "starting_point" not in record:
            record["bare_compile"] = {"plain_adam": True}
        return record


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path} exists already, and is not from a run that can go on. Choose another folder, or "
        "delete it."
    )


def _difference(name: str, earlier: Any, now: Any) -> str:
    name = name.replace("_", " ").replace("vocabularies", "vocabularies, languages or prefix")
    if not (isinstance(earlier, dict) and isinstance(now, dict)):
        return f"different {name}"
    key = next(key for key in earlier | now if earlier.get(key, ...) != now.get(key, ...))
    return f"different {name}: {key} was {earlier.get(key)!r} and is now {now.get(key)!r}"


def _is_first_worker() -> bool:
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        task = config.get("task", {})
        first = "chief" if "chief" in config.get("cluster", {}) else "worker"
        return (task.get("type", first), int(task.get("index", 0))) == (first, 0)
    except (ValueError, AttributeError) as error:
        raise InputError(f"TF_CONFIG does not describe a cluster and a task: {error}") from None
