"""What is checked before an export to one file, of any format, begins."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import PathLike, local_path
from keras_seq2seq.errors import InputError
from keras_seq2seq.exporting.verification import probe_inputs
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.manifest import Manifest


def checked_manifest(
    model: Seq2Seq, path: PathLike, suffix: str, text: bool, defaults: Mapping[str, Any]
) -> Manifest:
    """That of the file. `suffix` is the format's usual one."""
    if local_path(path).is_dir():
        example = Path(path, f"model{suffix}")
        raise InputError(f"{path} is a folder. Name the file, such as {example}.")
    if Path(path).suffix == ".keras":
        raise InputError(f"{path} is the name of a Keras model. End it in {suffix}.")
    manifest = manifest_of(model).with_defaults(defaults)
    manifest.defaults.check_work()
    if text and not manifest.source_tokenizer:
        raise InputError("A file that takes text needs a model with a tokenizer for its sources.")
    probe_inputs(manifest)  # refuses defaults that can serve nothing
    return manifest
