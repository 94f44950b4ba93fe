"""Opening any kind of model file, and what feeding it a file takes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

import keras_seq2seq as ks
from keras_seq2seq.cli.console import import_tensorflow
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.generator import Generator, SourceError
from keras_seq2seq.runtime.sources import TokenSources

Row = TypeVar("Row", bound=Sequence[Any])

_WINDOW_CHARACTERS = 2_000_000


def open_model(name: str) -> "ks.Seq2Seq":
    _check_exists(Path(name))
    import_tensorflow()
    return ks.load_model(name, compile=False)


def open_generator(name: str, workers: int = 1) -> Generator:
    path = Path(name)
    check_positive(**{"--workers": workers})
    _check_exists(path)
    generator: Generator
    if (path / "saved_model.pb").is_file():
        import_tensorflow()
        from keras_seq2seq.exporting.saved_model_generator import SavedModelGenerator

        generator = SavedModelGenerator(path, workers)
    elif path.is_dir() or path.suffix == ".keras":
        generator = open_model(name)._generator()
        generator._workers = workers
    else:
        generator = ks.OnnxGenerator(path, workers=workers)
    if generator.manifest.tokenizer is None or not isinstance(
        generator.manifest.sources, TokenSources
    ):
        raise InputError(f"{path} takes ids or vectors and not text. Call it from Python.")
    return generator


def progress_bar(total: int | None = None, hidden: bool = False) -> tqdm:
    return tqdm(
        total=total, unit="line", unit_scale=True, leave=False, disable=hidden or None, delay=1
    )


def windows(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    """Parts of a stream that fit in memory. Each row starts with a text."""
    window, characters = [], 0
    for row in rows:
        window.append(row)
        characters += len(row[0])
        if len(window) >= size or characters >= _WINDOW_CHARACTERS:
            yield window
            window, characters = [], 0
    if window:
        yield window


@contextmanager
def naming_places(places: Sequence[object]) -> Iterator[None]:
    """Makes an error in a source name its file and line."""
    try:
        yield
    except SourceError as error:
        raise InputError(f"{places[error.index]}: {error.cause}") from None


def _check_exists(path: Path) -> None:
    """Fails before the seconds that TensorFlow takes to import."""
    if not path.exists():
        raise InputError(f"There is no model at {path}.")
