"""Opening any kind of model file, and generating with it under a progress bar."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

import keras_seq2seq as ks
from keras_seq2seq.cli.console import import_tensorflow
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.generator import Generator, Result
from keras_seq2seq.runtime.sources import TokenSources


def open_model(name: str) -> "ks.Seq2Seq":
    _check_exists(Path(name))
    import_tensorflow()
    return ks.load_model(name, compile=False)


def open_generator(name: str) -> Generator:
    path = Path(name)
    _check_exists(path)
    generator: Generator
    if (path / "saved_model.pb").is_file():
        import_tensorflow()
        from keras_seq2seq.exporting.saved_model_generator import SavedModelGenerator

        generator = SavedModelGenerator(path)
    elif path.is_dir() or path.suffix == ".keras":
        generator = open_model(name)._generator
    else:
        generator = ks.OnnxGenerator(path)
    if generator.manifest.tokenizer is None or not isinstance(
        generator.manifest.sources, TokenSources
    ):
        raise InputError(f"{path} takes ids or vectors and not text. Call it from Python.")
    return generator


def search_with_bar(generator: Generator, sources: Sequence[str], **options: Any) -> list[Result]:
    with tqdm(total=len(sources), unit="line", leave=False, disable=None, delay=1) as bar:
        return generator.search(sources, progress=bar.update, **options)


def _check_exists(path: Path) -> None:
    """Fails before the seconds that TensorFlow takes to import."""
    if not path.exists():
        raise InputError(f"There is no model at {path}.")
