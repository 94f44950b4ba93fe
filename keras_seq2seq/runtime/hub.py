"""Finding a model that is named by a path, or by hf://owner/name on the Hugging Face Hub."""

import glob
import os
import re
import shutil
import tempfile
from pathlib import Path

from keras_seq2seq.atomic import PathLike, local_path
from keras_seq2seq.errors import InputError, first_line
from keras_seq2seq.file_names import EXPORT_SUFFIXES, MODEL_FILE
from keras_seq2seq.runtime.metadata import data_files

CONFIG_FILE = "config.json"  # a Transformers checkpoint's

_ADDRESS = re.compile(
    r"hf:/+(?P<repository>[\w.-]+/[\w.-]+)(@(?P<revision>[^/]+))?(/(?P<file>.*?))?/*"
)
# Beside a file itself: an ONNX file's weights, a run's model, and the parts of a SavedModel.
_PARTS = ("", ".*.data", f"/{MODEL_FILE}", "/saved_model.pb", "/variables/*", "/assets*/*")


def is_on_hub(name: PathLike) -> bool:
    return os.fspath(name).startswith("hf:/")  # a Path keeps one slash of the two


def may_name_checkpoint(name: PathLike) -> bool:
    """Whether it reads as owner/name. What could lie in a folder here is a mistyped path."""
    if not isinstance(name, str) or name.endswith((".keras", *EXPORT_SUFFIXES)):
        return False
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.exists()


def check_checkpoint(name: str) -> None:
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(name, CONFIG_FILE)
    except Exception as error:  # the Hub and its HTTP client each have their own
        raise InputError(
            f"There is no model at {name}, and no checkpoint of that name can be fetched from the "
            f"Hugging Face Hub ({first_line(error)}). Check the name and the network, and set "
            "HF_TOKEN if it is private."
        ) from error


def locate(name: PathLike, *usual_files: str) -> Path:
    """Downloads what is on the Hub. A bare repository means the first of `usual_files` it has."""
    if not is_on_hub(name):
        return local_path(name)
    address = _ADDRESS.fullmatch(os.fspath(name))
    if not address or ".." in re.split(r"[/\\]", address[0]) or "//" in address[0][5:]:
        raise InputError(f"Expected hf://owner/name or hf://owner/name/file; got {name}.")
    files = [address["file"]] if address["file"] else usual_files
    for file in files:
        path = _download(address["repository"], address["revision"], file)
        if path.exists():
            for weights in filter(Path.is_symlink, data_files(path)):
                _replace_by_copy(weights)
            return path
    raise InputError(
        f"hf://{address['repository']} has no {' or '.join(files)}. Name one of its files, as in "
        "hf://owner/name/file. A Transformers checkpoint goes without hf://."
    )


def _download(repository: str, revision: str | None, file: str) -> Path:
    import huggingface_hub  # a local ONNX file needs none

    # The client warns if nothing matches, and every repository has the first of these.
    wanted = [".gitattributes", *(glob.escape(file) + part for part in _PARTS)]
    try:
        folder = huggingface_hub.snapshot_download(
            repository, revision=revision, allow_patterns=wanted
        )
    except Exception as error:  # the Hub and its HTTP client each have their own
        raise InputError(
            f"hf://{repository} cannot be fetched from the Hugging Face Hub ({first_line(error)}). "
            "Check the name and the network, and set HF_TOKEN if it is private."
        ) from error
    return Path(folder, file)


def _replace_by_copy(link: Path) -> None:
    """The Hub's cache is made of links, and ONNX Runtime follows none to a loop's weights."""
    with tempfile.TemporaryDirectory(dir=link.parent) as scratch:
        Path(shutil.copy(link, scratch)).replace(link)
