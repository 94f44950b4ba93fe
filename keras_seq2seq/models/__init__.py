"""Models. Importing this package registers every class that a `.keras` file can name."""

import keras_seq2seq.layers.embeddings
import keras_seq2seq.models.decoders.parallel
import keras_seq2seq.models.decoders.recurrent
import keras_seq2seq.models.decoders.ssru
import keras_seq2seq.models.decoders.transformer
import keras_seq2seq.models.encoders.recurrent
import keras_seq2seq.models.encoders.transformer
import keras_seq2seq.models.members
import keras_seq2seq.models.seq2seq
import keras_seq2seq.models.wrapped  # noqa: F401
