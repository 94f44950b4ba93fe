"""Output files: checking one before the work, writing it so that nobody ever sees half of it, and
deleting one for good.

Google Drive moves a deleted or replaced file to its Trash, where it still counts against the quota
unless it is empty. The atomicwrites package knows nothing of that, and writes no folders.
"""

import os
import platform
import re
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from keras_seq2seq.errors import InputError
from keras_seq2seq.file_names import CURVE_FILE, HISTORY_FILE, MODEL_FILE, RUN_RECORD

if sys.platform != "win32":
    import fcntl

PathLike = str | os.PathLike[str]

UNFINISHED = ".unfinished-"  # starts the name of a scratch folder
_LOCKED_HERE = f"-{zlib.crc32(platform.node().encode()):08x}"  # ends it, on this machine
_ABANDONED_SECONDS = 7 * 24 * 3600  # where no lock shows whether its writer lives
_OLD = f"{UNFINISHED}old"  # in a scratch folder, the folder for what is being replaced
_DRIVE_ROOTS = {"MyDrive", "My Drive", "Shareddrives", "Shared drives", ".shortcut-targets-by-id"}
_RUN_FILES = (MODEL_FILE, RUN_RECORD, HISTORY_FILE, CURVE_FILE, "tokenizer.json")


def local_path(path: PathLike) -> Path:
    """Refuses a URL, which `Path` would take for a folder with a name such as "gs:"."""
    if re.match(r"[A-Za-z][\w+.-]+:/", os.fspath(path)):
        raise InputError(f"{path} is a URL. Give a path on this machine, and copy the files.")
    return Path(path)


def output_file(
    flag: str, name: PathLike, inputs: Iterable[PathLike | None], suffixes: Collection[str] = ()
) -> Path:
    """Refuses, before any work, a file that cannot be written or should not be replaced.

    An input that is a folder stands for its model. With `suffixes`, no other kind is replaced.
    """
    path = local_path(name)
    if path.is_dir() or os.fspath(name).endswith(("/", os.sep)):
        raise InputError(f"{name} is a folder. Give {flag} the name of a file.")
    check_writable(path)
    real = path.resolve()
    if real.name in _RUN_FILES and real.with_name(RUN_RECORD).exists():
        raise InputError(f"{path} belongs to a training run. Choose another {flag}.")
    if not path.exists():
        return path
    read = (Path(x, MODEL_FILE) if Path(x).is_dir() else Path(x) for x in inputs if x)
    if any(each.exists() and each.samefile(path) for each in read):
        raise InputError(f"{flag} would replace {path}, which is an input. Choose another file.")
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(f"{path} is read-only. Make it writable, or choose another {flag}.")
    if suffixes and path.stat().st_size and real.suffix.lower() not in suffixes:
        raise InputError(
            f"{flag} would replace {real if path.is_symlink() else path}, which is no "
            f"{' or '.join(suffixes)} file. Delete it, or choose another."
        )
    return path


def check_writable(path: PathLike) -> None:
    """Tries what `atomic_path` will do, and leaves nothing behind."""
    folder = next(each for each in _destination(path).parents if each.exists())
    with _naming(path), _scratch_folder(folder):
        pass


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` if the block ends without an error."""
    destination = _destination(path)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with _naming(path), _scratch_folder(destination.parent) as scratch:
        draft = scratch / destination.name
        yield draft
        if destination.exists() and destination.is_dir() != draft.is_dir():
            kind = "a folder" if destination.is_dir() else "a file"
            raise InputError(f"{path} is {kind}. Choose another path.")
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        with suppress(OSError):  # a private file stays private
            shutil.copymode(destination, draft)
        if destination.is_dir() or (_is_on_drive(destination) and destination.exists()):
            # The old one steps aside first: a rename can neither replace a folder nor empty a file.
            (scratch / _OLD).mkdir()
            destination.replace(scratch / _OLD / destination.name)
        draft.replace(destination)


def discard(path: Path) -> None:
    """Deletes a file or a folder that nobody reads any more, so that it takes no room anywhere."""
    _empty(path)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def clear_unless_in_use(scratch: Path) -> None:
    """For a folder in which no other machine writes, so that a lock shows every live writer."""
    with suppress(OSError), _lock(scratch):
        _clear(scratch)


def _empty(path: Path) -> None:
    """Spares what a link shares with another place, such as a backup."""
    with suppress(OSError):
        if path.is_symlink():
            return
        if path.is_dir():
            for each in path.iterdir():
                _empty(each)
        elif path.stat().st_nlink <= 1:
            os.truncate(path, 0)


def _destination(path: PathLike) -> Path:
    """Where its links lead."""
    given = local_path(path)
    # /dev/stdout is a link, which may lead to the file that a shell appends to.
    is_stream = os.fspath(path) == "-" or given.parent in (Path("/dev"), Path("/dev/fd"))
    if is_stream or (given.exists() and not given.is_file() and not given.is_dir()):
        raise InputError(f"{path} is a stream or a device. Give the name of a file.")
    real = Path(os.path.realpath(given))
    if real.is_symlink() or real == real.parent:
        raise InputError(f"{path} leads to no place for a file. Choose another path.")
    if blocking := next((each for each in real.parents if each.is_file()), None):
        raise InputError(f"{path} cannot be written, since {blocking} is a file and no folder.")
    return real


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Makes errors name `path`, and not the scratch folder that a user never sees."""
    scratch = re.compile(rf"[/\\]{re.escape(UNFINISHED)}[\w-]+(?=[/\\])")
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and UNFINISHED in f"{error.filename}{error.filename2}":
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        error.args = tuple(scratch.sub("", x) if isinstance(x, str) else x for x in error.args)
        raise


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """It is locked while in use, so that the next writer can tell what a killed one has left."""
    for each in parent.glob(f"{UNFINISHED}*"):
        with suppress(OSError), _lock(each) as locked:
            is_old = time.time() - each.stat().st_mtime > _ABANDONED_SECONDS
            if not each.is_symlink() and (is_old or locked and each.name.endswith(_LOCKED_HERE)):
                _clear(each)
    scratch = Path(tempfile.mkdtemp(prefix=UNFINISHED, dir=parent))
    try:
        with _lock(scratch, wait=True) as locked:
            if locked:
                with suppress(OSError):  # a mounted bucket may rename no folder
                    scratch = scratch.rename(f"{scratch}{_LOCKED_HERE}")
            yield scratch
    finally:
        _clear(scratch)


@contextmanager
def _lock(folder: Path, wait: bool = False) -> Iterator[bool]:
    """Says whether it can be locked at all. Raises BlockingIOError if another holds the lock."""
    if sys.platform == "win32":
        yield False
        return
    descriptor, locked = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), True
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError:  # as on some network file systems
            locked = False
        yield locked
    finally:
        os.close(descriptor)


def _clear(scratch: Path) -> None:
    """An old version comes back if the new one never took its place."""
    for old in scratch.glob(f"{_OLD}/*"):
        if not scratch.with_name(old.name).exists():
            old.replace(scratch.with_name(old.name))
    if _is_on_drive(scratch):  # elsewhere, whoever has the old version open may go on reading it
        _empty(scratch)
    shutil.rmtree(scratch, ignore_errors=True)


def _is_on_drive(path: Path) -> bool:
    return not _DRIVE_ROOTS.isdisjoint(path.parts)
