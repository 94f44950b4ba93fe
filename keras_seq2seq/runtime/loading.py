"""Opening any model or export. Each imports only the libraries that it needs."""

import os
import pkgutil
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.backend.choice import choose_backend, start_keras
from keras_seq2seq.errors import InputError, check_positive, explaining_missing
from keras_seq2seq.file_names import CARD_FILE, EXPORT_SUFFIXES, MODEL_FILE, ONNX_FILE, RUN_RECORD
from keras_seq2seq.runtime import hub, metadata
from keras_seq2seq.runtime.generator import Generating, Generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.summary import summary_of

# What opens each format.
_MODELS = {"keras": "models.loading:load_model", "checkpoint": "pretrained.loading:from_pretrained"}
_EXPORTS = {
    "onnx": "runtime.engines.onnx:OnnxFileGenerator",
    "litert": "runtime.engines.litert:LiteRtGenerator",
    "saved_model": "runtime.engines.saved_model:SavedModelGenerator",
}


def load(path: PathLike) -> Generating:
    """Opens any model or export. It never runs code from a file, and ONNX needs no TensorFlow.

    >>> import keras_seq2seq as ks
    >>> ks.load("model.keras").generate(["dog"])  # from the example in help(ks.Seq2Seq)
    ['Hund']

    Args:
        path: A `.keras` file, a run folder, an ONNX, LiteRT or SavedModel export, any of those
            as "hf://owner/name/file", or a Hugging Face checkpoint's folder or "owner/name".

    Returns:
        An object with `generate`, `search`, `score` and `tokenizer`. For all but an export it is
        a `Seq2Seq`, not compiled.
    """
    return _open(*_find(path, MODEL_FILE, ONNX_FILE))


def open_model(name: PathLike, searches: bool = True) -> Any:
    """A `Seq2Seq`. One that `searches`, or is exported, opens on TensorFlow if no backend runs."""
    format, path = _find(name, MODEL_FILE)
    if format in _EXPORTS:
        raise InputError(f"{name} is not a .keras file. For an export, give the model behind it.")
    start_keras("tensorflow" if searches else choose_backend())
    return _open(format, path)


def open_generator(
    model: PathLike | Generating, workers: int | None = 1, speech: bool | None = False
) -> Generator:
    """That of a model or export that writes text, which is open or is named as for `load`.

    `speech` says whether the caller has recordings for it or texts. None takes either kind.
    """
    check_positive(**{"--workers": workers})
    name = "This model" if isinstance(model, Generating) else model
    if not isinstance(model, Generating):
        format, path = _find(model, MODEL_FILE, ONNX_FILE)
        if format in (*_MODELS, "saved_model"):
            start_keras("tensorflow")
        model = _open(format, path, workers)
    generator = model._generator(workers)
    manifest, is_speech = generator.manifest, generator.manifest.transcribes
    if not (manifest.tokenizer if is_speech else manifest.source_tokenizer):
        raise InputError(f"{name} takes ids or vectors and not text. Call it from Python.")
    if is_speech and speech is False:
        raise InputError(f"{name} is a speech model, and takes no text. Use `transcribe`.")
    if speech and not is_speech:
        raise InputError(f"{name} takes text, and no audio. Use `generate` or `translate`.")
    return generator


def summarize(name: PathLike) -> dict[str, Any]:
    """What `inspect` says of a model. Of an export it reads only the metadata."""
    format, path = _find(name, MODEL_FILE, ONNX_FILE)
    if format in _MODELS:
        start_keras(choose_backend())
        manifest = _imported("models.interface:manifest_of")(_open(format, path))
        if format == "checkpoint":
            return summary_of(manifest)
        files = [path / MODEL_FILE if path.is_dir() else path]
    else:
        manifest = Manifest.from_metadata(metadata.READERS[format](path), str(name))
        files = [*path.rglob("*")] if path.is_dir() else [path, *metadata.data_files(path)]
    size = sum(each.stat().st_size for each in files if each.is_file())
    return {"format": format, "bytes": size, **summary_of(manifest)}


def is_model(name: PathLike) -> bool:
    """As against data, which may have a model lying beside it."""
    path = Path(name)
    if not path.is_dir():
        by_name = hub.may_name_checkpoint(name) and not path.suffix[1:2].isalpha()
        return hub.is_on_hub(name) or by_name or path.suffix in (".keras", *EXPORT_SUFFIXES)
    names = {each.name for each in path.glob("[!.]*") if each.suffix not in EXPORT_SUFFIXES}
    names.discard(CARD_FILE)
    is_run = RUN_RECORD in names and not names.isdisjoint([MODEL_FILE, "checkpoints"])
    is_checkpoint = {hub.CONFIG_FILE, "tokenizer_config.json"} <= names
    return is_run or is_checkpoint or names == {MODEL_FILE} or "saved_model.pb" in names


def _find(name: PathLike, *usual_files: str) -> tuple[str, Path]:
    """A model's format and place. It fails before the seconds that TensorFlow takes to import."""
    if hub.may_name_checkpoint(name):
        hub.check_checkpoint(os.fspath(name))
        return "checkpoint", Path(name)
    path = hub.locate(name, *usual_files)
    if not path.exists():
        raise InputError(f"There is no model at {path}.")
    if (path / "saved_model.pb").is_file():
        return "saved_model", path
    if (path / hub.CONFIG_FILE).is_file() and not (path / MODEL_FILE).exists():
        return "checkpoint", path
    if path.is_dir() or path.suffix == ".keras":
        return "keras", path
    return "litert" if path.suffix == ".tflite" or metadata.is_litert(path) else "onnx", path


def _open(format: str, path: Path, workers: int | None = 1) -> Generating:
    if format in _EXPORTS:
        return _imported(_EXPORTS[format])(path, workers)
    if format == "checkpoint":
        return _imported(_MODELS[format])(path.as_posix())
    return _imported(_MODELS[format])(path, compile=False)


def _imported(name: str) -> Any:
    with explaining_missing("This kind of model"):
        return pkgutil.resolve_name(f"keras_seq2seq.{name}")
