"""The prefix that goes before every source, such as T5's task.

A source's `prefix_ids` hold a start token or a language, if the model has one, and then the prefix.
"""

from dataclasses import replace

from keras_seq2seq.errors import InputError
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.listed import WordVocabulary
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of, with_sides
from keras_seq2seq.text.vocabulary import BOS_ID, SPECIAL_TOKENS

MAX_PREFIX_TOKENS = 1024


def prefix_start(tokenizer: Tokenizer) -> int:
    """How many of the source's `prefix_ids` come before the prefix."""
    side = sides_of(tokenizer).source
    languages = Languages.of(tokenizer).ids if side.prefix_ids else ()
    ends = (
        place + 1
        for place, i in enumerate(side.prefix_ids)
        # `tokenizer.bos_id` starts the output, and may be another token.
        if i in languages or side.vocabulary.token(i) == SPECIAL_TOKENS[BOS_ID]
    )
    return max(ends, default=0)


def spaces_every_text(side: Side) -> bool:
    """Then a space at the end of a prefix would be doubled."""
    return side.vocabulary.kind in (SubwordVocabulary.kind, WordVocabulary.kind)


def encode_prefix(tokenizer: Tokenizer, prefix: str) -> list[int]:
    side = sides_of(tokenizer).source
    text = prefix.rstrip() if spaces_every_text(side) or prefix.isspace() else prefix
    ids = side.encode_bare(text)
    if side.vocabulary.unknown_id in ids:
        raise InputError(f"The vocabulary cannot spell the prefix {prefix!r:.80}.")
    if len(ids) > MAX_PREFIX_TOKENS:
        raise InputError(f"The prefix has {len(ids):,} tokens; {MAX_PREFIX_TOKENS:,} are allowed.")
    return ids


def with_prefix(tokenizer: Tokenizer, prefix: str) -> Tokenizer:
    """A copy with that prefix in the place of its own."""
    source, target = sides_of(tokenizer).both
    ids = (*source.prefix_ids[: prefix_start(tokenizer)], *encode_prefix(tokenizer, prefix))
    return with_sides(tokenizer, replace(source, prefix_ids=ids), target)


def prefix_of(tokenizer: Tokenizer) -> str:
    ids = sides_of(tokenizer).source.prefix_ids
    return tokenizer.decode(ids[prefix_start(tokenizer) :], "source")
