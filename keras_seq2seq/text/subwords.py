"""A SentencePiece vocabulary. One that is trained here gives back exactly the text it was given."""

import base64
import io
import math
import random
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import regex
import sentencepiece

from keras_seq2seq.errors import InputError
from keras_seq2seq.text.vocabulary import (
    BOS_ID,
    EOS_ID,
    PAD_ID,
    SPECIAL_TOKENS,
    UNKNOWN_ID,
    UNKNOWN_MARK,
    Vocabulary,
)

_RESERVED = len(SPECIAL_TOKENS) + 256  # one token for each byte spells what the rest cannot
_SMALLEST = _RESERVED + 12
_SAMPLE_CHARACTERS = 100_000_000  # the trainer holds its texts in memory
_TEXT_OVERHEAD = 50

# SentencePiece writes a space as U+2581, so a real U+2581 would come back as a space. These rules
# hide it behind Unicode noncharacters. They are stored in the model, so every runtime applies them.
_ESCAPES = {"2581": "FDD0 FDD1", "FDD0": "FDD0 FDD0"}


class SubwordVocabulary(Vocabulary):
    kind = "sentencepiece"

    def __init__(self, model: bytes, size: int | None = None) -> None:
        """Pieces from `size` on decide how text is cut, but count as unknown."""
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._size = size or self._processor.get_piece_size()
        self.unknown_id = self._processor.unk_id()

    @classmethod
    def train(cls, texts: Iterable[str], size: int | None, whole: Sequence[str] = ()) -> Self:
        from keras_seq2seq.text.piece_schema import Model  # generating starts faster without it

        texts, share = _sample(texts)
        characters: Counter[str] = Counter()
        for text in texts:
            characters.update(text)
        # Like any piece, one that starts a word holds the space before it.
        symbols = [*whole, *("▁" + token for token in whole)]
        smallest = _SMALLEST + len(symbols)
        if size is None:
            size = _suitable_size(len(characters) + len(symbols), characters.total() / share)
        if size < smallest:
            raise InputError(
                f"vocab_size must be at least {smallest}, since {_RESERVED + len(symbols)} tokens "
                f"are kept for bytes and special tokens; got {size}."
            )
        model = io.BytesIO()
        with tempfile.TemporaryDirectory() as folder:
            escape, unescape = Path(folder, "escape.tsv"), Path(folder, "unescape.tsv")
            escape.write_text("".join(f"{raw}\t{safe}\n" for raw, safe in _ESCAPES.items()))
            unescape.write_text("".join(f"{safe}\t{raw}\n" for raw, safe in _ESCAPES.items()))
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=_spellable(texts, characters, room=size - smallest + 8),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                character_coverage=0.9999,
                split_digits=True,
                normalization_rule_tsv=str(escape),
                denormalization_rule_tsv=str(unescape),
                remove_extra_whitespaces=False,
                pad_id=PAD_ID,
                bos_id=BOS_ID,
                eos_id=EOS_ID,
                unk_id=UNKNOWN_ID,
                minloglevel=2,
                user_defined_symbols=symbols,
            )
        # The trainer records the rules' paths. Without them, equal corpora give equal bytes.
        proto = Model.FromString(model.getvalue())
        for spec in proto.normalizer_spec, proto.denormalizer_spec:
            spec.ClearField("normalization_rule_tsv")
        return cls(proto.SerializeToString())

    @classmethod
    def from_assets(cls, assets: dict[str, Any]) -> Self:
        return cls(base64.b64decode(assets["model"]), assets.get("size"))

    def assets(self) -> dict[str, Any]:
        size = {"size": self._size} if self._size < self._processor.get_piece_size() else {}
        return {"model": base64.b64encode(self.model).decode("ascii"), **size}

    def __len__(self) -> int:
        return self._size

    def encode(self, text: str) -> list[int]:
        ids = self._processor.encode(text)
        if max(ids, default=0) >= self._size:
            return [i if i < self._size else self.unknown_id for i in ids]
        return ids

    def decode(self, ids: list[int], mark_unknown: bool = False) -> str:
        if mark_unknown:  # a piece that the model lacks is written as it is
            pieces = [UNKNOWN_MARK if i == self.unknown_id else self.token(i) for i in ids]
            return self._processor.decode(pieces)
        return self._processor.decode(ids)

    def token(self, token_id: int) -> str:
        return self._processor.id_to_piece(token_id)

    def surface(self, token_id: int) -> bytes:
        piece = self.token(token_id)
        if self._processor.is_byte(token_id):
            return bytes([int(piece[1:-1], 16)])
        return piece.replace("▁", " ").encode()

    def halves(self) -> dict[int, list[tuple[int, int]]]:
        from keras_seq2seq.text.piece_schema import Model, PieceType

        uncut = PieceType.BYTE, PieceType.CONTROL, PieceType.UNKNOWN, PieceType.USER_DEFINED
        pieces = Model.FromString(self.model).pieces[: len(self)]
        ids = {each.piece: i for i, each in enumerate(pieces) if each.type not in uncut}
        halves: dict[int, list[tuple[int, int]]] = {}
        for piece, whole in ids.items():
            for left, right in ((piece[:n], piece[n:]) for n in range(1, len(piece))):
                if left in ids and right in ids:
                    halves.setdefault(whole, []).append((ids[left], ids[right]))
        return halves

    def unknown_characters(self, text: str) -> set[str]:
        pieces = zip(self.encode(text), self._processor.encode(text, out_type=str), strict=True)
        return {c for i, piece in pieces if i == self.unknown_id for c in piece}


def _sample(texts: Iterable[str]) -> tuple[list[str], float]:
    """All of a small corpus, or an even sample of a large one. Also returns the share taken."""
    draw = random.Random(0).random
    kept: list[str] = []
    share, size = 1.0, 0
    for text in texts:
        if draw() < share:
            kept.append(text)
            size += len(text) + _TEXT_OVERHEAD
        if size > _SAMPLE_CHARACTERS and len(kept) > 100:
            kept, share = [each for each in kept if draw() < 0.5], share / 2
            size = sum(len(each) + _TEXT_OVERHEAD for each in kept)
    return kept, share


def _suitable_size(alphabet: int, characters: float) -> int:
    """Grows with the root of the corpus size, as the number of distinct words does."""
    size = _SMALLEST + alphabet + 2.5 * math.sqrt(characters)
    return min(32_000, 8 * math.ceil(size / 8))


def _spellable(texts: Sequence[str], characters: Counter[str], room: int) -> Iterator[str]:
    """Yields the texts in a form that the trainer takes whole.

    It refuses an alphabet larger than the vocabulary, so the rarest characters are left to the
    byte tokens. It also ignores lines over 4,192 bytes, so long ones are passed in parts.
    """
    rare = {ord(character): " " for character, _ in characters.most_common()[room:]}
    for text in texts:
        for start in range(0, len(text), 1000):
            yield text[start : start + 1000].translate(rare)


CONTRACTION = "'(?:s|t|re|ve|m|ll|d)"
WORD = CONTRACTION + r"| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_CHARACTERS = [chr(b if b in _PRINTABLE else 256 + _OTHERS.index(b)) for b in range(256)]
_BYTES = {character: byte for byte, character in enumerate(BYTE_CHARACTERS)}


class BytePairVocabulary(SubwordVocabulary):
    """Byte-level BPE, as in GPT-2 and BART, with a SentencePiece model doing the merging.

    Each byte stands as one printable character. The model merges those within a word, in the order
    of its scores.
    """

    kind = "byte_bpe"
    word_start = " "

    @classmethod
    def train(cls, texts: Iterable[str], size: int | None, whole: Sequence[str] = ()) -> Self:
        raise InputError("A byte-level vocabulary comes only with a pretrained model.")

    def encode(self, text: str) -> list[int]:
        words = (w.encode().decode("latin-1") for w in regex.findall(WORD, text))
        # The model has no space, so each one becomes an unknown token that no merge crosses.
        ids = self._processor.encode(" ".join(word.translate(BYTE_CHARACTERS) for word in words))
        return [i for i in ids if i != self.unknown_id]

    def decode(self, ids: list[int], mark_unknown: bool = False) -> str:
        marked = {self.unknown_id: UNKNOWN_MARK.encode()} if mark_unknown else {}
        spelt = b"".join(marked.get(i) or self.token_bytes[i] for i in ids)
        return spelt.decode("utf-8", "replace")

    def surface(self, token_id: int) -> bytes:
        return self.token_bytes[token_id]

    def unknown_characters(self, text: str) -> set[str]:
        return set()

    @cached_property
    def token_bytes(self) -> list[bytes]:
        """Empty for a special token."""
        special = self._processor.is_control, self._processor.is_unknown
        return [
            b""
            if any(test(i) for test in special)
            else bytes(map(_BYTES.__getitem__, self.token(i)))
            for i in range(len(self))
        ]
