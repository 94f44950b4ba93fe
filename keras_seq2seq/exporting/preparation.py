"""What is checked before an export of any format begins."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import PathLike, local_path
from keras_seq2seq.errors import InputError
from keras_seq2seq.exporting.verification import probe_inputs
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.manifest import Manifest


def check_file_name(path: PathLike, suffix: str) -> None:
    """`suffix` is the format's usual one."""
    if local_path(path).is_dir():
        example = Path(path, f"model{suffix}")
        raise InputError(f"{path} is a folder. Name the file, such as {example}.")
    if Path(path).suffix == ".keras":
        raise InputError(f"{path} is the name of a Keras model. End it in {suffix}.")


def file_manifest(model: Seq2Seq, defaults: Mapping[str, Any], name_data_files: bool) -> Manifest:
    """An export is handed to others, to whom the names of a user's files may say too much."""
    manifest = manifest_of(model).with_defaults(defaults)
    manifest.defaults.check_work()
    probe_inputs(manifest)  # refuses defaults that can serve nothing
    if name_data_files:
        return manifest
    return replace(manifest, provenance=manifest.provenance.without_file_names())


def takes_text(manifest: Manifest, asked: bool | None) -> bool:
    if asked and not manifest.source_tokenizer:
        raise InputError("A file that takes text needs a model with a tokenizer for its sources.")
    return bool(manifest.source_tokenizer) if asked is None else asked
