"""A class for each kind of source. Importing one lets a stored file name it."""

from keras_seq2seq.runtime.sources.audio import AudioSources
from keras_seq2seq.runtime.sources.base import Sources, from_byte_rows, pad, to_byte_rows
from keras_seq2seq.runtime.sources.tokens import TokenSources
from keras_seq2seq.runtime.sources.vectors import VectorSources

__all__ = [
    "AudioSources",
    "Sources",
    "TokenSources",
    "VectorSources",
    "from_byte_rows",
    "pad",
    "to_byte_rows",
]
