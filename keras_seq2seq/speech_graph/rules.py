"""The logits processors of speech: Whisper's prompt, with its language, and its timestamps.

They come before the softmax, as in Whisper, so what they rule out costs the other tokens nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.runtime.transcribing import SETTLED
from keras_seq2seq.search.hypotheses import Beams
from keras_seq2seq.search.ops import assume_shape, branch, multi_hot
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.speech import SpeechTokens

_LATEST_START = POSITIONS_A_SECOND  # of a window's first segment
_ODDS = 10
_SHORTEST_WORD = POSITIONS_A_SECOND // 4


class Heard(NamedTuple):
    """What the first steps tell of each window."""

    language: Tensor  # the id of its token, or -1
    language_probability: Tensor
    best_probability: Tensor  # of any language
    no_speech_probability: Tensor


class Prompt(NamedTuple):
    """A language is a token's id, or -1 for none."""

    languages: Tensor  # [windows]: each is in that language
    may_differ: Tensor  # [windows] bool: unless another is far likelier
    lengths: Tensor  # [windows], in positions
    spoken: Tensor  # [windows]: the last position that may be speech
    following: Sequence[Tensor]  # the tokens after the language


class SpeechRules:
    """A search's `rules`. Of Whisper's tokens, text comes first, then the end, and times last."""

    def __init__(self, manifest: Manifest, prompt: Prompt, suppress_ids: Tensor) -> None:
        self._tokens = tokens = SpeechTokens.of(manifest.text_tokenizer())
        self._prompt, self._end, self._size = prompt, manifest.eos_id, manifest.vocab_size
        self.length = bool(tokens.languages) + len(prompt.following)
        self._timestamps = manifest.first_timestamp < self._size
        self._first_timestamp = manifest.first_timestamp
        special = np.arange(self._size) > (self._end if tokens else self._size)
        banned = multi_hot(suppress_ids[None], self._size)[0] + special.astype(np.float32)
        self._bias = (banned * NO_SCORE)[: self._first_timestamp]
        zeros = tf.zeros(tf.shape(prompt.languages))
        self.notes = Heard(prompt.languages, zeros + 1, zeros + 1, zeros)

    def __call__(
        self, logits: Tensor, beams: Beams, position: Tensor, heard: Heard
    ) -> tuple[Tensor, Heard]:
        def writing() -> tuple[Tensor, Heard]:
            return self._written(logits, beams, position), heard

        changed, heard = branch(
            position > self.length, writing, lambda: self._opening(logits, beams, position, heard)
        )
        for each in heard:
            each.set_shape([None])
        return assume_shape(changed, logits.shape), heard

    def _opening(
        self, logits: Tensor, beams: Beams, position: Tensor, heard: Heard
    ) -> tuple[Tensor, Heard]:
        """The prompt and the first token. Until then a window has only one live hypothesis."""
        width = tf.shape(beams.cum_log_probs)[1]
        own = tf.gather(logits, tf.range(tf.size(beams.rows)) * width)
        probabilities, at_start = tf.nn.softmax(own), position < 1
        silent = heard.no_speech_probability
        if self._tokens.no_speech is not None:
            silent = tf.where(at_start, probabilities[:, self._tokens.no_speech], silent)
        if not self._timestamps:  # such a model may have learnt to write nothing
            silent += tf.where(position < self.length, 0.0, probabilities[:, self._end])
        heard = heard._replace(no_speech_probability=silent)

        forced = [tf.fill(tf.shape(beams.rows), token) for token in (*self._prompt.following, -1)]
        if self._tokens.languages:
            both = zip((*self._language(own), silent), heard, strict=True)
            heard = Heard(*(tf.where(at_start, new, old) for new, old in both))
            forced.insert(0, heard.language)
        token = tf.gather(tf.stack(forced), position)
        token = tf.gather(token, tf.range(tf.shape(logits)[0]) // width)[:, None]
        only = tf.where(tf.equal(tf.range(self._size), token), 0.0, NO_SCORE)
        return tf.where(token >= 0, only, self._written(logits, beams, position)), heard

    def _language(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each window's, its probability among languages, and the highest of those."""
        ids, prompt = tf.constant(list(self._tokens.languages.values())), self._prompt
        probabilities = tf.nn.softmax(tf.gather(logits, ids, axis=1))
        highest, best = tf.math.top_k(probabilities, 1)
        told = tf.reduce_sum(
            tf.where(tf.equal(ids, prompt.languages[:, None]), probabilities, 0.0), 1
        )
        highest, best = highest[:, 0], tf.gather(ids, best[:, 0])
        differs = prompt.may_differ & (highest > tf.maximum(_ODDS * told, SETTLED))
        detected = (prompt.languages < 0) | differs
        return (
            tf.where(detected, best, prompt.languages),
            tf.where(detected, highest, told),
            highest,
        )

    def _written(self, logits: Tensor, beams: Beams, position: Tensor) -> Tensor:
        """A segment's text lies between two timestamps, and no timestamp is before an earlier."""
        if not self._timestamps:
            return logits + self._bias
        zero, ids, prompt = self._first_timestamp, beams.ids, self._prompt
        text, times = logits[:, :zero] + self._bias, logits[:, zero:]
        first, after_time = position <= self.length, ids[:, -1:] >= zero
        before = tf.gather(ids, [tf.maximum(position - 1, 0)], axis=1)
        opened = after_time & ((before >= zero) | (position <= self.length + 1))
        closed = after_time & ~opened

        rows = tf.gather(beams.rows, tf.range(tf.shape(ids)[0]) // tf.shape(beams.cum_log_probs)[1])
        length, spoken = (tf.gather(x, rows)[:, None] for x in (prompt.lengths, prompt.spoken))
        steps = tf.range(self._size - zero)
        latest = tf.reduce_max(ids, 1, keepdims=True) - zero
        earliest = latest + tf.where(closed, 0, 1)
        latest_start = tf.minimum(length - 1, _LATEST_START)
        allowed = ~opened & (steps >= earliest) & (~first | (steps <= latest_start))
        times = tf.where(allowed, times, NO_SCORE)

        # One is forced when together they are likelier than any other token.
        end = logits[:, self._end : self._end + 1]
        likeliest = tf.where(closed, end, tf.reduce_max(text, 1, keepdims=True))
        together = tf.reduce_sum(tf.exp(tf.minimum(times - likeliest, 1.0)), 1, keepdims=True)
        forced = first | (together > 1)
        wordless = forced | closed | (latest >= length)  # nothing is said after the end
        words = text[:, : self._end] + tf.where(wordless, NO_SCORE, 0.0)
        # Whisper takes a window's last segment for cut off, and only opens it. Here none is.
        forced |= opened & (latest + _SHORTEST_WORD < spoken) & (position > self.length + 1)
        specials = tf.fill([tf.shape(logits)[0], zero - self._end - 1], NO_SCORE)
        return tf.concat([words, tf.where(forced, NO_SCORE, end), specials, times], 1)
