"""Opening any kind of model file."""

from pathlib import Path
from typing import Any

import keras_seq2seq as ks
from keras_seq2seq.atomic import local_path
from keras_seq2seq.backend.choice import choose_backend, start_keras
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.file_names import CARD_FILE, EXPORT_SUFFIXES, MODEL_FILE, ONNX_FILE, RUN_RECORD
from keras_seq2seq.runtime.generators.base import Generator
from keras_seq2seq.runtime.hub import is_on_hub, locate
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.metadata import (
    data_files,
    is_litert,
    litert_metadata,
    onnx_metadata,
    saved_model_metadata,
)
from keras_seq2seq.runtime.sources import TokenSources
from keras_seq2seq.runtime.summary import summary_of


def open_model(name: str, searches: bool = True) -> "ks.Seq2Seq":
    """One that `searches`, or is exported, opens on TensorFlow whatever KERAS_BACKEND says."""
    return _load(_find(name, MODEL_FILE), searches)


def open_generator(name: str, workers: int | None = 1) -> Generator:
    check_positive(**{"--workers": workers})
    path = _find(name, MODEL_FILE, ONNX_FILE)
    generator: Generator
    if _format_of(path) == "saved_model":
        start_keras("tensorflow")
        from keras_seq2seq.runtime.generators.saved_model import SavedModelGenerator

        generator = SavedModelGenerator(path, workers)
    elif _format_of(path) == "keras":
        model = _load(path, searches=True)
        from keras_seq2seq.models.generators import generator_of

        generator = generator_of(model, workers)
    elif _format_of(path) == "litert":
        from keras_seq2seq.runtime.generators.litert import LiteRtGenerator

        generator = LiteRtGenerator(path, workers)
    else:
        from keras_seq2seq.runtime.generators.onnx import OnnxFileGenerator

        generator = OnnxFileGenerator(path, workers)
    if generator.tokenizer is None or not isinstance(generator.manifest.sources, TokenSources):
        raise InputError(f"{path} takes ids or vectors and not text. Call it from Python.")
    return generator


def summarize(name: str) -> dict[str, Any]:
    """Of an export it reads only the metadata."""
    path = _find(name, MODEL_FILE, ONNX_FILE)
    format = _format_of(path)
    if format == "saved_model":
        manifest = Manifest.from_metadata(saved_model_metadata(path), name)
        files = [each for each in path.rglob("*") if each.is_file()]
    elif format == "keras":
        model = _load(path, searches=False)
        from keras_seq2seq.models.interface import manifest_of

        manifest, files = manifest_of(model), [path / MODEL_FILE if path.is_dir() else path]
    else:
        read = litert_metadata if format == "litert" else onnx_metadata
        manifest = Manifest.from_metadata(read(path), name)
        files = [path, *data_files(path)]
    size = sum(each.stat().st_size for each in files)
    return {"format": format, "bytes": size, **summary_of(manifest)}


def is_model(name: str) -> bool:
    """As against data, which may have a model lying beside it."""
    path = Path(name)
    if not path.is_dir():
        return is_on_hub(name) or path.suffix in (".keras", *EXPORT_SUFFIXES)
    names = {each.name for each in path.glob("[!.]*") if each.suffix not in EXPORT_SUFFIXES}
    names.discard(CARD_FILE)
    is_run = RUN_RECORD in names and not names.isdisjoint([MODEL_FILE, "checkpoints"])
    return is_run or names == {MODEL_FILE} or _format_of(path) == "saved_model"


def output_file(name: str) -> Path:
    """Where `--out` puts a model: in that .keras file, or in that folder."""
    out = local_path(name)
    out = out if out.suffix == ".keras" else out / MODEL_FILE
    if out.with_name(RUN_RECORD).exists() and out.name == MODEL_FILE:
        raise InputError(f"{out} belongs to a training run. Choose another --out.")
    return out


def _find(name: str, *usual_files: str) -> Path:
    """Fails before the seconds that TensorFlow takes to import."""
    path = locate(name, *usual_files)
    if not path.exists():
        raise InputError(f"There is no model at {path}.")
    return path


def _format_of(path: Path) -> str:
    if (path / "saved_model.pb").is_file():
        return "saved_model"
    if path.is_dir() or path.suffix == ".keras":
        return "keras"
    return "litert" if path.suffix == ".tflite" or is_litert(path) else "onnx"


def _load(path: Path, searches: bool) -> "ks.Seq2Seq":
    start_keras("tensorflow" if searches else choose_backend())
    return ks.load_model(path, compile=False)
