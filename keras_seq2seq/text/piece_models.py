"""Editing SentencePiece models, so that their ids are those of a pretrained network."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from keras_seq2seq.text.byte_pairs import BytePairVocabulary
from keras_seq2seq.text.piece_schema import BPE, Model, Piece, PieceType
from keras_seq2seq.text.subwords import SubwordVocabulary


def renumbered(
    model: bytes, tokens: Sequence[str], control: Iterable[str], whole: Iterable[str] = ()
) -> SubwordVocabulary:
    """A vocabulary that cuts text as `model` does, and in which `tokens[i]` has id i.

    Args:
        model: A unigram model.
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
        foreign = Piece(piece=token, score=last_resort)
        foreign.type = PieceType.NORMAL if len(token) == 1 else PieceType.UNUSED
        return given.get(token) or own.get(token) or foreign

    listed = set(tokens)
    pieces = [*map(piece, tokens), *(each for name, each in own.items() if name not in listed)]
    proto.trainer_spec.unk_surface = ""  # as in Transformers
    return SubwordVocabulary(_with_pieces(proto, pieces), len(tokens))


def unigram_model(pieces: Iterable[tuple[str, float]], unknown_id: int, normalizer: bytes) -> bytes:
    """`normalizer` is SentencePiece's compiled table of replacements."""
    proto = Model()
    proto.normalizer_spec.precompiled_charsmap = normalizer
    listed = [Piece(piece=piece, score=score) for piece, score in pieces]
    listed[unknown_id].type = PieceType.UNKNOWN
    return _with_pieces(proto, listed)


def byte_pairs(
    tokens: Sequence[str], merges: Iterable[Sequence[str]], unknown: str
) -> BytePairVocabulary:
    ranks: Mapping[str, int] = {a + b: i for i, (a, b) in reversed(list(enumerate(merges)))}

    def piece(token: str) -> Any:
        if token in ranks or len(token) == 1:
            return Piece(piece=token, score=-ranks.get(token, 0))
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


def _with_pieces(proto: Any, pieces: Sequence[Any]) -> bytes:
    specs = {field.name: spec for field, spec in proto.ListFields() if field.name.endswith("_spec")}
    return Model(pieces=pieces, **specs).SerializeToString()
