"""Writing a file or a folder so that nobody ever sees half of it."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keras_seq2seq.errors import InputError

PathLike = str | os.PathLike[str]

UNFINISHED = ".unfinished-"  # starts the name of a scratch folder


def local_path(path: PathLike) -> Path:
    """Refuses a URL, which `Path` would take for a folder with a name such as "gs:"."""
    if re.match(r"[A-Za-z][\w+.-]+:/", os.fspath(path)):
        raise InputError(f"{path} is a URL. Give a path on this machine, and copy the files.")
    return Path(path)


@contextmanager
def atomic_path(destination: PathLike) -> Iterator[Path]:
    """Yields a scratch path that replaces `destination` if the block ends without an error."""
    destination = local_path(destination).resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=UNFINISHED, dir=destination.parent))
    try:
        draft = scratch / destination.name
        yield draft
        if destination.exists() and destination.is_dir() != draft.is_dir():
            kind = "a folder" if destination.is_dir() else "a file"
            raise InputError(f"{destination} is {kind}. Choose another path.")
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        if destination.is_dir():
            _swap_folder(draft, destination, scratch / f"{destination.name}.old")
        else:
            draft.replace(destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _swap_folder(draft: Path, destination: Path, aside: Path) -> None:
    """A rename cannot replace a full folder, so the old one steps aside first."""
    destination.replace(aside)
    try:
        draft.replace(destination)
    except BaseException:
        aside.replace(destination)
        raise
