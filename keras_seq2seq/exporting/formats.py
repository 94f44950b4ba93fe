"""The table of export formats. The `export` command offers each, with its flags.

It needs no TensorFlow, so a format imports what it needs inside `export`.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import explaining_missing

if TYPE_CHECKING:
    from keras_seq2seq.models.seq2seq import Seq2Seq

FORMATS: dict[str, "ExportFormat"] = {}

_FILE_FLAGS: dict[str, dict[str, Any]] = {
    "text": {
        "action": "store_true",
        "help": "an ONNX or LiteRT file from UTF-8 to UTF-8, tokenizer inside",
    },
    "quantize": {"choices": ["int8"], "help": "8-bit matrices in an ONNX or LiteRT file"},
}


class ExportFormat:
    """A subclass enters the table under its `name`.

    Attributes:
        name: The value of `--format`.
        flags: Its own options, each with the arguments of `argparse`'s `add_argument`. Formats may
            share one.
        needless: For a flag of another format, why this one has no use for it.
    """

    name: ClassVar[str]
    flags: ClassVar[dict[str, dict[str, Any]]] = {}
    needless: ClassVar[Mapping[str, str]] = {}

    def __init_subclass__(cls) -> None:
        FORMATS[cls.name] = cls()

    def export(self, model: "Seq2Seq", path: PathLike, **options: Any) -> PathLike:
        """Takes its flags and the file's default search options. Returns where it wrote."""
        raise NotImplementedError


class SavedModel(ExportFormat):
    name = "saved_model"
    flags = {
        "next_version": {
            "action": "store_true",
            "help": "write a SavedModel to the next numbered folder in PATH, for TF Serving",
        },
    }
    needless = {"text": "A SavedModel takes text anyway."}

    def export(self, model: "Seq2Seq", path: PathLike, **options: Any) -> PathLike:
        from keras_seq2seq.exporting.saved_model.export import export_saved_model

        return export_saved_model(model, path, **options)


class Onnx(ExportFormat):
    name = "onnx"
    flags = {
        **_FILE_FLAGS,
        "target": {
            "choices": ["onnxruntime"],
            "help": "also use operators that only this runtime has",
        },
    }

    def export(self, model: "Seq2Seq", path: PathLike, **options: Any) -> PathLike:
        from keras_seq2seq.exporting.onnx.export import export_onnx

        export_onnx(model, path, **options)
        return path


class LiteRt(ExportFormat):
    name = "litert"
    flags = _FILE_FLAGS

    def export(self, model: "Seq2Seq", path: PathLike, **options: Any) -> PathLike:
        with explaining_missing("Exporting to LiteRT"):
            from keras_seq2seq.exporting.litert.export import export_litert

        export_litert(model, path, **options)
        return path
