"""The table of export formats. The `export` command offers each, with its flags.

It needs no TensorFlow, so a format imports what it needs inside `export`.
"""

import argparse
import pkgutil
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError, explaining_missing

if TYPE_CHECKING:
    from keras_seq2seq.models.seq2seq import Seq2Seq

FORMATS: dict[str, "ExportFormat"] = {}

_COMMON_FLAGS: dict[str, dict[str, Any]] = {
    "text": {
        "action": argparse.BooleanOptionalAction,
        "help": "take and return text, or else ids (default: text, if the model has a tokenizer)",
    },
    "name_data_files": {
        "action": "store_true",
        "help": "keep the names of the training files in the export's provenance",
    },
}
_FILE_FLAGS = _COMMON_FLAGS | {
    "quantize": {"choices": ["int8"], "help": "8-bit matrices in an ONNX or LiteRT file"},
}


class ExportFormat:
    """A subclass enters the table under its `name`.

    Attributes:
        name: The value of `--format`.
        suffix: The end of a name that asks for this format. That of a folder is "".
        flags: Its own options, each with the arguments of `argparse`'s `add_argument`. Formats may
            share one. `flag` spells one that is not named after its option.
    """

    name: ClassVar[str]
    suffix: ClassVar[str | None] = None
    flags: ClassVar[dict[str, dict[str, Any]]] = {}

    def __init_subclass__(cls) -> None:
        FORMATS[cls.name] = cls()

    def export(self, model: "Seq2Seq", path: PathLike, **options: Any) -> PathLike:
        """Takes its flags and the file's default search options. Returns where it wrote.

        By default it calls `export_<name>` in `<name>/export.py`.
        """
        module = f"keras_seq2seq.exporting.{self.name}.export"
        with explaining_missing(f"Exporting to {type(self).__name__}"):
            export = pkgutil.resolve_name(f"{module}:export_{self.name}")
        return export(model, path, **options) or path


def format_of(path: PathLike) -> ExportFormat:
    """The one that a name asks for. A folder's may end in a version, as model-1.2 does."""
    suffix = Path(path).suffix.lower()
    by_suffix = {each.suffix: each for each in FORMATS.values()}
    if suffix in by_suffix:
        return by_suffix[suffix]
    if Path(path).is_dir() or str(path).endswith("/") or not re.fullmatch(r"\.[a-z]\w*", suffix):
        return by_suffix[""]
    suffixes = " or ".join(filter(None, by_suffix))
    raise InputError(
        f"{path} names no format. End it in {suffixes}, name a folder for a SavedModel, or give "
        "--format."
    )


class SavedModel(ExportFormat):
    name, suffix = "saved_model", ""
    flags = {
        **_COMMON_FLAGS,
        "next_version": {
            "action": "store_true",
            "help": "write a SavedModel to the next numbered folder in PATH, for TF Serving",
        },
    }


class Onnx(ExportFormat):
    name, suffix = "onnx", ".onnx"
    flags = {
        **_FILE_FLAGS,
        "target": {
            "choices": ["onnxruntime"],
            "help": "also use operators that only this runtime has",
        },
        "inputs": {
            "flag": "--input",
            "action": "append",
            "metavar": "OPTION",
            "help": "make this option a required input of an ONNX file, for Java and JavaScript; "
            "repeat the flag for several",
        },
    }


class LiteRT(ExportFormat):
    name, suffix = "litert", ".tflite"
    flags = _FILE_FLAGS
