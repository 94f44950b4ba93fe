"""The ways in which the package tells a user that something is wrong."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

_EXTRAS = {
    "ai_edge_litert": "litert",
    "av": "audio",
    "python_multipart": "serve",
    "whisper_normalizer": "audio",
}


class InputError(ValueError):
    """A mistake in the user's data, options or files. The command line shows only its message."""


class ExportError(RuntimeError):
    """An exported file does not do what its model does."""


class Notice(UserWarning):
    """Work goes on, but not quite as it was asked for."""


def notify(message: str, stacklevel: int = 3) -> None:
    warnings.warn(message, Notice, stacklevel=stacklevel)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_positive(**values: float | None) -> None:
    """Refuses each value that is given and not above zero."""
    for name, value in values.items():
        if value is not None and not value > 0:
            raise InputError(f"{name} must be above 0; got {value!r}.")


def check_format_version(what: str, found: object, newest: int) -> None:
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise InputError(
            f"{what} has format version {found!r}, but this keras-seq2seq reads versions up to "
            f"{newest}. Upgrade keras-seq2seq."
        )


def first_few(numbers: Sequence[object], count: int = 10) -> str:
    """Lists numbers or names for a message."""
    rest = f" and {len(numbers) - count:,} more" if len(numbers) > count else ""
    return ", ".join(map(str, numbers[:count])) + rest


def missing_part(what: str, error: ModuleNotFoundError) -> str:
    package = (error.name or "a package").split(".")[0]
    if extra := _EXTRAS.get(package):
        name = package.replace("_", "-")
        return f"{what} needs {name}, which is not installed. Install keras-seq2seq[{extra}]."
    return (
        f"{what} needs {package}, which is not installed. Install keras-seq2seq with its "
        "dependencies, by `pip install .` in its folder. Only training with KERAS_BACKEND=jax or "
        "torch, and generating from an ONNX file, can do without TensorFlow."
    )


@contextmanager
def explaining_missing(what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(missing_part(what, error), name=error.name) from error


def first_line(error: BaseException | str) -> str:
    return str(error).strip().split("\n")[0][:200]


def printable(text: str) -> str:
    """Spells out line breaks and control characters, in text from a file that is to be shown."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
