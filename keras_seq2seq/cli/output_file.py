"""The file that a flag tells a command to write."""

import os
from collections.abc import Iterable
from pathlib import Path

from keras_seq2seq.atomic import local_path
from keras_seq2seq.errors import InputError
from keras_seq2seq.file_names import MODEL_FILE, RUN_RECORD


def output_file(flag: str, name: str, inputs: Iterable[str | None]) -> Path:
    """Refuses, before any work, what a new file should not replace."""
    path = local_path(name)
    if path.is_dir() or name.endswith(("/", os.sep)):
        raise InputError(f"{name} is a folder. Give {flag} the name of a file.")
    # /dev/stdout is a link, which may lead to the file that a shell appends to.
    is_stream = name == "-" or path.parent in (Path("/dev"), Path("/dev/fd"))
    if is_stream or (path.exists() and not path.is_file()):
        raise InputError(f"{name} is a stream or a device. Give {flag} the name of a file.")
    if path.resolve() in [Path(each).resolve() for each in inputs if each]:
        raise InputError(f"{flag} would replace {path}, which is an input. Choose another file.")
    return path


def model_file(name: str) -> Path:
    """Where `--out` puts a model: in that .keras file, or in that folder."""
    out = local_path(name)
    out = out if out.suffix == ".keras" else out / MODEL_FILE
    if out.with_name(RUN_RECORD).exists() and out.name == MODEL_FILE:
        raise InputError(f"{out} belongs to a training run. Choose another --out.")
    return out
