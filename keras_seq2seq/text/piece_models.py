"""Making and editing SentencePiece models, so that their ids are those of a pretrained network."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import sentencepiece
from google.protobuf.message import DecodeError

from keras_seq2seq.text.piece_schema import BPE, BYTE_FALLBACK, Model, Piece, PieceType
from keras_seq2seq.text.subwords import BytePairVocabulary, SubwordVocabulary

_BYTE_PIECES = {f"<0x{byte:02X}>" for byte in range(256)}


class Normalizer(NamedTuple):
    table: bytes  # SentencePiece's compiled replacements
    adds_space: bool  # before the first word
    squeezes: bool  # runs of spaces, and those at either end


def renumbered(
    model: bytes, tokens: Sequence[str], control: Iterable[str], whole: Iterable[str] = ()
) -> SubwordVocabulary:
    """A vocabulary that cuts text as `model` does, and in which `tokens[i]` has id i.

    Args:
        model: A unigram or BPE model.
        tokens: They may hold pieces that the model lacks, and lack some that it has.
        control: Tokens that never come from text and never show in it.
        whole: Tokens that stand for themselves wherever they start a word.
    """
    proto = Model.FromString(model)
    own = {piece.piece: piece for piece in proto.pieces}
    last_resort = min(piece.score for piece in proto.pieces) - 10
    given = {token: Piece(piece=token, type=PieceType.CONTROL) for token in control}
    given |= {token: Piece(piece="▁" + token, type=PieceType.USER_DEFINED) for token in whole}

    def piece(token: str) -> Any:
        kind = PieceType.NORMAL if len(token) == 1 else PieceType.UNUSED
        known = given.get(token) or own.get(token)
        return known or Piece(piece=token, score=last_resort, type=kind)

    listed = set(tokens)
    pieces = [*map(piece, tokens), *(each for name, each in own.items() if name not in listed)]
    proto.trainer_spec.unk_surface = ""  # as in Transformers
    return SubwordVocabulary(_with_pieces(proto, pieces), len(tokens))


def assembled(
    scores: Mapping[str, float], unknown: str, normalizer: Normalizer, bpe: bool
) -> bytes:
    """A model of these pieces. If each byte has one, they spell what the others cannot."""
    proto, kinds = Model(), {unknown: PieceType.UNKNOWN}
    if bpe:
        proto.trainer_spec.model_type = BPE
    if scores.keys() >= _BYTE_PIECES:
        proto.trainer_spec.MergeFromString(BYTE_FALLBACK)
        kinds |= dict.fromkeys(_BYTE_PIECES, PieceType.BYTE)
    spec = proto.normalizer_spec
    spec.precompiled_charsmap, spec.add_dummy_prefix, spec.remove_extra_whitespaces = normalizer
    pieces = [
        Piece(piece=piece, score=score, type=kinds.get(piece))
        for piece, score in {unknown: 0.0, **scores}.items()
    ]
    return _with_pieces(proto, pieces)


def merge_scores(tokens: Iterable[str], merges: Iterable[Sequence[str]]) -> dict[str, float]:
    """For the tokens that BPE can reach, scores by which SentencePiece merges in the same order."""
    ranks: dict[str, int] = {}
    for rank, (left, right) in enumerate(merges):
        ranks.setdefault(left + right, rank)
    reached = (t for t in tokens if t in ranks or len(t) == 1 or t in _BYTE_PIECES)
    return {token: -ranks.get(token, 0) for token in reached}


def byte_pairs(
    tokens: Sequence[str], merges: Iterable[Sequence[str]], unknown: str
) -> BytePairVocabulary:
    scores = merge_scores(tokens, merges)

    def piece(token: str) -> Any:
        if token in scores:
            return Piece(piece=token, score=scores[token])
        return Piece(piece=token, type=PieceType.UNKNOWN if token == unknown else PieceType.CONTROL)

    proto = Model()
    proto.trainer_spec.model_type = BPE
    proto.normalizer_spec.add_dummy_prefix = False
    proto.normalizer_spec.remove_extra_whitespaces = False
    return BytePairVocabulary(_with_pieces(proto, list(map(piece, tokens))))


def extended(vocabulary: SubwordVocabulary, characters: Sequence[str]) -> SubwordVocabulary:
    """Gives each character the next free id."""
    proto, size = Model.FromString(vocabulary.model), len(vocabulary)
    kept, past = list(proto.pieces[:size]), proto.pieces[size:]
    known, score = {piece.piece for piece in kept}, min(piece.score for piece in kept)
    added = [
        # One that this side has already still takes an id, to keep both sides in step.
        Piece(piece=f"<unused {size + i}>", type=PieceType.CONTROL)
        if character in known
        else Piece(piece=character, score=score)
        for i, character in enumerate(characters)
    ]
    pieces = [*kept, *added, *(piece for piece in past if piece.piece not in characters)]
    return SubwordVocabulary(_with_pieces(proto, pieces), size + len(characters))


def own_tokens(model: bytes) -> list[str]:
    return [piece.piece for piece in Model.FromString(model).pieces]


def is_model(data: bytes) -> bool:
    """The normaliser follows the pieces, so a file that is cut short lacks it."""
    try:
        proto = Model.FromString(data)
    except DecodeError:
        return False
    return bool(proto.pieces) and proto.HasField("normalizer_spec")


def named_table(rule: str) -> bytes:
    """The replacements of one of SentencePiece's own rules, such as "nfkc"."""
    return _table(sentencepiece.SentencePieceNormalizer(rule_name=rule))


def blanking_table(characters: Iterable[str]) -> bytes:
    """Replacements that turn each of the characters into a space."""
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder, "rules.tsv")
        rules.write_text("".join(f"{ord(each):X}\t20\n" for each in characters if each != " "))
        return _table(sentencepiece.SentencePieceNormalizer(rule_tsv=str(rules)))


def _table(normalizer: sentencepiece.SentencePieceNormalizer) -> bytes:
    proto = Model.FromString(normalizer.serialized_model_proto())
    return proto.normalizer_spec.precompiled_charsmap


def _with_pieces(proto: Any, pieces: Sequence[Any]) -> bytes:
    specs = {field.name: spec for field, spec in proto.ListFields() if field.name.endswith("_spec")}
    return Model(pieces=pieces, **specs).SerializeToString()
