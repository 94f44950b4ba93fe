"""A Hugging Face checkpoint's files, from a folder or the Hub. Nothing in them is ever run."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
import safetensors
import yaml
from huggingface_hub import errors as hub_errors

from keras_seq2seq.errors import InputError, first_line, notify, printable
from keras_seq2seq.file_names import CARD_FILE
from keras_seq2seq.pretrained.torch_file import TorchFile
from keras_seq2seq.runtime.provenance import Imported

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # the first that there is
_BUFFERS = (".version", "._float_tensor", ".position_ids")  # older checkpoints have these too
_MOST_SPARE_TOKENS = 1 / 8  # of a vocabulary
_LFS_POINTER = b"version https://git-lfs"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---", re.DOTALL)
_IN_THE_CACHE = re.compile(r"/models--([^/]+)/snapshots/([0-9a-f]{40})$")


class Checkpoint:
    """Each file is fetched when it is first asked for."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self._revision = name, revision
        self._folder = Path(name) if Path(name).is_dir() else None
        self.config = _without_nulls(self.json("config.json"))
        # Older checkpoints keep these settings among the model's.
        own = self.json("generation_config.json", optional=True)
        self.generation_config = _without_nulls(own) if own else self.config

    def find(self, file: str) -> Path | None:
        if self._folder:
            return self._folder / file if (self._folder / file).is_file() else None
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, file, revision=self._revision))
        except hub_errors.LocalEntryNotFoundError as error:
            # A mirror may answer a bare 404. And offline, the cache has all files that exist.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            cached = huggingface_hub.try_to_load_from_cache(
                self.name, file, revision=self._revision
            )
            known_absent = not isinstance(cached, str | None)  # the cache's mark for that
            absent = status == 404 or known_absent or huggingface_hub.constants.HF_HUB_OFFLINE
            if absent and file != "config.json":
                return None
            raise self._unreachable(file, error.__cause__ or error) from error
        except hub_errors.EntryNotFoundError:
            return None
        except Exception as error:  # the Hub and its HTTP client each have their own
            raise self._unreachable(file, error) from error

    def path(self, file: str) -> Path:
        if (path := self.find(file)) is None:
            raise InputError(f"{self.name} has no {file}. Give a whole Hugging Face checkpoint.")
        return path

    def json(self, file: str, optional: bool = False) -> dict[str, Any]:
        path = self.find(file) if optional else self.path(file)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is not a JSON object: {error}") from None

    @cached_property
    def tokenizer_config(self) -> dict[str, Any]:
        return self.json("tokenizer_config.json", optional=True)

    def tokenizer_class(self, default: str) -> str:
        """The one that Transformers would use."""
        stated = self.tokenizer_config.get("tokenizer_class")
        return (stated or self.config.get("tokenizer_class", default)).removesuffix("Fast")

    def start_id(self, default: int) -> int:
        return (self.config | self.generation_config).get("decoder_start_token_id", default)

    def end_id(self, default: int) -> int:
        """Of several, the first."""
        ids = self.config.get("eos_token_id", default)
        return ids[0] if isinstance(ids, list) else ids

    @cached_property
    def card(self) -> dict[str, object]:
        """The model card's fields. One that cannot be read is no reason to refuse the weights."""
        try:
            card = self.find(CARD_FILE)
            found = card and _FRONT_MATTER.match(card.read_text("utf-8-sig", "replace"))
            fields = found and yaml.load(found[1], yaml.BaseLoader)  # only texts, lists and dicts
            return fields if isinstance(fields, dict) else {}
        except (InputError, yaml.YAMLError, RecursionError):
            notify(f"{self.name}'s {CARD_FILE} cannot be read, so its licence is unknown.")
            return {}

    @cached_property
    def tensors(self) -> dict[str, tuple[Any, str, Path]]:
        """By a name without the leading "model.": the open file, the name there, and its path."""
        tensors: dict[str, tuple[Any, str, Path]] = {}
        for path in self._weight_files():
            file = _open_weights(path)
            keys = (key for key in file.keys() if not key.endswith(_BUFFERS))  # noqa: SIM118
            tensors |= {key.removeprefix("model."): (file, key, path) for key in keys}
        return tensors

    def tensor(self, name: str) -> np.ndarray:
        file, key, _ = self.tensors[name]
        return file.get_tensor(key).astype(np.float32, copy=False)

    def sound_tensor(self, name: str) -> np.ndarray:
        """A download that broke off leaves a file of the right size, with zeros for the rest."""
        tensor, tokens = self.tensor(name), self.config.get("vocab_size")
        if tensor.size and np.isnan(tensor.min()):
            flaw = "holds NaN"
        elif name.endswith(".weight") and _is_wiped(np.atleast_2d(tensor), tokens):
            flaw = "has a stretch of zeros, as after a broken download"
        else:
            return tensor
        raise InputError(
            f"{self.tensors[name][2]} is damaged: {name} {flaw}. Delete the file, and get it again."
        )

    def _weight_files(self) -> list[Path]:
        for whole in _WEIGHTS:
            if single := self.find(whole):
                return [single]
            if self.find(index := f"{whole}.index.json"):
                return self._shards(index)
        raise InputError(
            f"{self.name} has no {' or '.join(_WEIGHTS)}, whole or in shards. Give a checkpoint "
            "that Transformers saved."
        )

    def _shards(self, index: str) -> list[Path]:
        files = self.json(index).get("weight_map")
        if not files or not isinstance(files, dict):
            raise InputError(f"{self.name}'s {index} has no weight_map.")
        shards = sorted(set(map(str, files.values())))
        if odd := [shard for shard in shards if Path(shard).name != shard]:
            raise InputError(f"{self.name}'s {index} names {odd[0]!r}, outside the checkpoint.")
        return [self.path(shard) for shard in shards]

    def _unreachable(self, file: str, error: BaseException) -> InputError:
        cause = first_line(error)
        return InputError(
            f"{self.name} is not a folder, and its {file} cannot be fetched from the Hugging Face "
            f"Hub ({cause}). Check the name and the network, set HF_TOKEN if the model is private "
            "or HF_HUB_OFFLINE=1 if it is cached, or download it elsewhere and give its folder."
        )


def _open_weights(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(
                f"{path} is only a Git LFS pointer to the weights. Run `git lfs pull` in its "
                "folder, or give the model's name on the Hub."
            )
    if path.suffix != ".safetensors":
        return TorchFile(path)
    try:
        return safetensors.safe_open(path, "numpy")
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Get it again.") from None


def _is_wiped(matrix: np.ndarray, tokens: int | None) -> bool:
    """Sound matrices have rows of zeros too: for padding, for spare tokens and for pruned heads."""
    blank = ~np.asarray(matrix.any(axis=1))
    if blank.all() or (len(matrix) == tokens and blank.mean() > _MOST_SPARE_TOKENS):
        return True
    if blank.sum() < 2:
        return False
    # Lost bytes start and end inside a row. Pruned columns do so too, but in many other rows.
    starts, ends = (~blank & (matrix[:, column] == 0) for column in (0, -1))
    torn = (blank[:-1] & starts[1:]).sum() + (ends[:-1] & blank[1:]).sum()
    return bool(torn and 2 * torn >= starts.sum() + ends.sum())


def _without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def origin_of(checkpoint: Checkpoint) -> Imported:
    """Its name, its commit and its licence. Says so if that forbids commercial use."""
    folder = checkpoint.path("config.json").parent.resolve()
    cached = _IN_THE_CACHE.search(folder.as_posix())
    name, commit = (cached[1].replace("--", "/"), cached[2]) if cached else (folder.name, None)
    origin = Imported(name, commit, _license(checkpoint.card))
    if origin.non_commercial:
        notify(
            printable(f"{origin.checkpoint} has the licence {origin.license}, ")
            + "which is non-commercial. Read it before you ship this model or one made from it."
        )
    return origin


def _license(fields: dict[str, object]) -> str | None:
    named = fields.get("license")
    if named == "other":
        named = fields.get("license_name", named)
    names = named if isinstance(named, list) else [named]
    return ", ".join(each for each in names if isinstance(each, str)) or None
