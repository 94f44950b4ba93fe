"""A SavedModel's folder: where it goes, its warm-up request, and what stays of an earlier one."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.runtime.metadata import METADATA_FILE

_FILES = ("saved_model.pb", "fingerprint.pb")
_SUBFOLDERS = ("variables", "assets", "assets.extra")
_WRITTEN = ("variables/variables.index", "variables/variables.data-*-of-*", str(METADATA_FILE))

WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")

_MODEL_NAME = b"keras-seq2seq warm-up"  # the server does not read it
_FIRST_RELEASES_TEXT = "Ä  1，猫！".encode()
_FRAME = 16  # a record's length in 8 bytes, and two checksums


def next_version(base: Path) -> Path:
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is a SavedModel. Name the folder that holds the versions.")
    versions = [int(each.name) for each in base.glob("*") if each.name.isdecimal()]
    return base / str(max(versions, default=0) + 1)


def check_replaceable(path: Path) -> None:
    if path.is_file():
        raise InputError(f"{path} is a file, and a SavedModel is a folder. Choose another path.")
    entries = {entry.name: entry for entry in path.iterdir()} if path.is_dir() else {}
    foreign = {
        name
        for name, entry in entries.items()
        if name not in (_SUBFOLDERS if entry.is_dir() else _FILES)
    }
    if entries and ("saved_model.pb" not in entries or foreign):
        raise InputError(
            f"{path} holds {min(foreign or entries)}, which the export would delete. "
            "Choose a new folder."
        )


def keep_users_files(earlier: Path, draft: Path) -> None:
    """Copies all that no export wrote from the earlier folder's subfolders."""
    ours = {file for pattern in _WRITTEN for file in earlier.glob(pattern)}
    if (warmup := earlier / WARMUP_FILE).is_file():
        if is_ours(warmup):
            ours.add(warmup)
        else:
            (draft / WARMUP_FILE).unlink()
            notify(f"Your own {warmup} is kept. Delete it if it does not suit the new model.")

    def skipped(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in ours]

    for name in _SUBFOLDERS:
        if (earlier / name).is_dir():
            shutil.copytree(
                earlier / name, draft / name, symlinks=True, ignore=skipped, dirs_exist_ok=True
            )


def write_warmup_request(folder: Path, inputs: Mapping[str, object]) -> None:
    """TF Serving runs it before it offers a new version, to spare the first caller."""
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as writer:
        writer.write(_prediction_log(inputs))


def is_ours(file: Path) -> bool:
    """Whether it holds an export's one request and no other."""
    content = file.read_bytes()
    single = int.from_bytes(content[:8], "little") + _FRAME == len(content)
    return single and (_MODEL_NAME in content or _FIRST_RELEASES_TEXT in content)


def _prediction_log(inputs: Mapping[str, object]) -> bytes:
    """Encoded by hand, since the package with these messages pins TensorFlow's version."""
    request = _field(1, _field(1, _MODEL_NAME) + _field(3, b"serving_default"))  # model_spec
    for name, value in inputs.items():
        tensor = tf.make_tensor_proto(value).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs[name]
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    header, size = [number << 3 | 2], len(payload)
    while size >= 128:
        header.append(size % 128 + 128)
        size //= 128
    return bytes([*header, size]) + payload
