"""What is checked before an export of any format begins."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import PathLike, local_path
from keras_seq2seq.errors import InputError
from keras_seq2seq.exporting.verification import Probes
from keras_seq2seq.models.copying import merged
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.models.seq2seq import Seq2Seq


def check_file_name(path: PathLike, suffix: str) -> None:
    """`suffix` is the format's usual one."""
    if local_path(path).is_dir():
        example = Path(path, f"model{suffix}")
        raise InputError(f"{path} is a folder. Name the file, such as {example}.")
    if Path(path).suffix == ".keras":
        raise InputError(f"{path} is the name of a Keras model. End it in {suffix}.")


def prepared(
    model: Seq2Seq, text: bool | None = None, name_data_files: bool = False, **defaults: Any
) -> tuple[Seq2Seq, Probes, bool]:
    """The model with LoRA merged, probes with the file's manifest, and whether it has text."""
    manifest = manifest_of(model).with_defaults(defaults)
    manifest.defaults.check_work()
    if text and not manifest.tokenizer:
        raise InputError("A file that takes or gives text needs a model with a tokenizer.")
    if not name_data_files:  # an export is handed to others, to whom those may say too much
        manifest = replace(manifest, provenance=manifest.provenance.without_file_names())
    probes = Probes(manifest)
    return merged(model), probes, bool(manifest.tokenizer) and text is not False
