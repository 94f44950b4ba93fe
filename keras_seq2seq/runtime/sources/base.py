"""What the package asks of a kind of source."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.tokenizer import Tokenizer

_KINDS: dict[str, Any] = {}


class InputSpec(NamedTuple):
    shape: tuple[int | None, ...]
    dtype: str


class CheckedSources(NamedTuple):
    """A batch with at least one row and one position, in which every value is safe to encode."""

    inputs: list[Tensor]  # the model's
    lengths: Tensor  # [batch] int32
    extents: Tensor  # [batch] int32: the lengths with any padding inside a source
    valid: Tensor  # [batch] bool
    blank: Tensor  # [batch] bool


@dataclass(frozen=True)
class Sources:
    """A subclass is stored as its `kind` and its fields, which are plain values.

    A prepared source is int32 [positions] or float32 [positions, features]. Lengths, limits and
    batches all count positions. The methods that take tensors import Keras or TensorFlow
    themselves, since an ONNX file needs neither.
    """

    kind: ClassVar[str]
    tokenized: ClassVar[bool] = False  # the tokenizer encodes them, and the rules for text apply
    search_defaults: ClassVar[Mapping[str, Any]] = {}  # of a new model
    fixed_options: ClassVar[tuple[str, ...]] = ()  # search options that cannot apply to them
    max_length: ClassVar[int | None] = None
    position_bytes: ClassVar[int] = 0  # of working memory that the embedding takes for each

    def __init_subclass__(cls) -> None:
        _KINDS.setdefault(cls.kind, cls)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        """The Keras model's. The first is [batch, positions, ...]."""
        raise NotImplementedError

    def prepare(self, source: Any, tokenizer: Tokenizer | None) -> np.ndarray:
        """Takes what a user gives, or what this returned. It raises an error for a bad one."""
        raise NotImplementedError

    def batch(self, sources: Sequence[np.ndarray], rows: int, length: int) -> list[np.ndarray]:
        """Pads prepared sources into an array for each of `inputs`."""
        raise NotImplementedError

    def random(self, length: int, generator: np.random.Generator) -> np.ndarray:
        """A prepared source, on which an export is compared with its model."""
        raise NotImplementedError

    def embedding(self, hidden_dim: int, scale: bool, **kwargs: Any) -> Any:
        """A layer from `inputs` to [batch, positions, hidden_dim]. `kwargs` go to the layer.

        One that changes the length returns the mask too.
        """
        raise NotImplementedError

    def mask(self, *inputs: Tensor) -> Tensor:
        """[batch, positions], True at the real ones."""
        raise NotImplementedError

    def not_empty(self, *inputs: Tensor) -> list[Tensor]:
        """Gives one position to each row that is all padding, as cuDNN needs."""
        raise NotImplementedError

    @property
    def graph_inputs(self) -> dict[str, InputSpec]:
        """Those of a search, and so of an export."""
        return self.inputs

    def graph_batch(self, sources: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """From prepared sources to `graph_inputs`."""
        arrays = self.batch(sources, len(sources), max(map(len, sources)))
        return dict(zip(self.inputs, arrays, strict=True))

    def check(self, inputs: Mapping[str, Tensor], manifest: Any) -> CheckedSources:
        """From `graph_inputs` to `inputs`. ONNX cannot raise, so it flags and disarms bad rows."""
        raise NotImplementedError

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        """For a tokenizer with another prefix or language than before."""
        return self

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **dataclasses.asdict(self)}

    @staticmethod
    def from_description(described: Mapping[str, Any]) -> "Sources":
        fields = dict(described)
        if (kind := fields.pop("kind")) not in _KINDS:
            raise InputError(f"Its sources are {kind!r:.40}. Import their class, or upgrade.")
        return _KINDS[kind](**fields)


def pad(rows: Sequence[Any], shape: tuple[int, ...], value: int, dtype: type) -> np.ndarray:
    padded: np.ndarray = np.full(shape, value, dtype)
    for i, row in enumerate(rows):
        padded[i, : len(row)] = row
    return padded


def to_byte_rows(texts: Sequence[bytes]) -> np.ndarray:
    """What an ONNX or LiteRT file takes for texts."""
    octets = [np.frombuffer(text, np.uint8) for text in texts]
    return pad(octets, (len(texts), max(map(len, texts), default=0)), 0, np.uint8)


def from_byte_rows(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes().rstrip(b"\0") for row in rows]
