"""The whole transcribing graph: cut at pauses, search, check, search again what fails, and join.

Windows wait in a queue. None is told the text before it, so a few can be searched at once, and a
mistake cannot spread.
"""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import MAX_ROW_WORK, MAX_SUPPRESSED, NO_SCORE, Status
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.runtime.transcribing import SETTLED
from keras_seq2seq.runtime.windows import batch_windows
from keras_seq2seq.search.contract import Hypotheses, Request
from keras_seq2seq.search.ops import count, gather_rows
from keras_seq2seq.search.prompts import language_of
from keras_seq2seq.search.request import check_ids, check_options, memory_of
from keras_seq2seq.speech_graph import checks
from keras_seq2seq.speech_graph.rules import Prompt, SpeechRules
from keras_seq2seq.speech_graph.transcripts import Searched, transcripts
from keras_seq2seq.speech_graph.windows import Recordings, Windows, concatenated
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.checks import banned_ngram_size
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import earlier, ints, places_of
from keras_seq2seq.text_graph.batching import stacked

# (a function from a row's number to its source, request) -> outputs
SearchByRow = Callable[[Callable[[Tensor], Sequence[Tensor]], Request], Hypotheses]

_LONG = 5 * POSITIONS_A_SECOND  # a shorter window is not halved, and has no language of its own


class _Queue(NamedTuple):
    waiting: Windows
    languages: Tensor  # [recordings]: the token of each one's language, or -1 while it is unknown
    done: Searched


def transcribe(
    search: SearchByRow, manifest: Manifest, inputs: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Returns the tensors named in `SPEECH_OUTPUTS`."""
    recordings = Recordings(inputs["audio"], manifest.audio.positions)
    searcher = _Searcher(search, manifest, recordings, inputs)
    valid = recordings.valid & searcher.valid
    nothing = Searched.nothing_at(recordings.starts)
    start = _Queue(recordings.windows(valid), searcher.languages, nothing)
    (end,) = arrays.loop(lambda queue: tf.size(queue.waiting.starts) > 0, searcher.advance, start)
    outputs = transcripts(end.done, recordings, valid, manifest)
    return {name: each[: tf.shape(inputs["audio"])[0]] for name, each in outputs.items()}


class _Searcher:
    """Holds what is the same for every batch of windows."""

    def __init__(
        self,
        search: SearchByRow,
        manifest: Manifest,
        recordings: Recordings,
        inputs: Mapping[str, Tensor],
    ) -> None:
        self._search, self._manifest, self._recordings = search, manifest, recordings
        self._tokens = SpeechTokens.of(manifest.text_tokenizer())
        self._options, self.valid = check_options(inputs, manifest)
        self._repairs = inputs.get("repair", manifest.defaults.repair)
        suppressed = inputs.get("suppress_ids", tf.zeros([0], tf.int64))
        suppressed, fine = check_ids(suppressed[None], [MAX_SUPPRESSED], manifest)
        unknown_id = sides_of(manifest.text_tokenizer()).target.vocabulary.unknown_id
        self._suppress_ids = tf.concat([suppressed[0], [unknown_id]], 0)
        self._read_languages(inputs)

        window, beam = manifest.audio.positions, self._options.beam_size
        longest = self._limits(tf.constant(window))
        memory = memory_of(manifest, self._options, tf.constant(window), beam, longest)
        self._batch = ints(tf.minimum(self._options.max_memory / memory, batch_windows(window)))
        self.valid &= fine[0] & (self._batch > 0) & (beam * longest <= MAX_ROW_WORK)

    def _read_languages(self, inputs: Mapping[str, Tensor]) -> None:
        tokens, rows = self._tokens, tf.size(self._recordings.starts)
        self._following = list(sides_of(self._manifest.text_tokenizer()).target.prefix_ids)
        self._given, self.languages = tf.constant(-1), tf.fill([rows], -1)
        if self._manifest.audio.timestamps:
            self._following = [i for i in self._following if i != tokens.no_timestamps]
        if not tokens.languages:
            return
        ids = {name: tokens.languages.get(code, -1) for name, code in tokens.codes_by_name.items()}
        source = language_of(inputs["source_language"], ids)
        english = {name: i for name, i in ids.items() if i == tokens.languages["en"]}
        target = language_of(inputs["target_language"], english)
        self.valid &= source.valid & target.valid
        own = tokens.languages.get(tokens.language or "", -1)
        self._given = tf.where(source.token >= 0, source.token, own)
        task, *others = self._following[bool(tokens.language) :]
        if tokens.translate is None:
            self.valid &= (target.token < 0) | tf.equal(self._given, target.token)
        else:
            task = tf.where(target.token >= 0, tokens.translate, task)
        self._following = [task, *others]

        hints = ints(tf.concat([inputs["language_hints"], tf.cast(self.languages, tf.int64)], 0))
        known = count(tf.equal(hints[:rows, None], list(tokens.languages.values()))) > 0
        self.languages = tf.where(self._given >= 0, self._given, tf.where(known, hints[:rows], -1))

    def advance(self, queue: _Queue) -> list[_Queue]:
        """Searches the next batch of windows."""
        windows, waiting = self._next_batch(queue)
        owners = self._recordings.owners(windows.starts)
        known = tf.gather(queue.languages, owners)
        voiced = self._recordings.voiced(windows) & self._repairs
        found, again = self._checked(windows, self._searched(windows, known, voiced), voiced)

        settles = (known < 0) & (found.lengths > 0) & (found.language_probability > SETTLED)
        settled = gather_rows((owners, found.language), places_of(settles))
        return [
            _Queue(
                concatenated(waiting, self._recordings.audible(again)),
                arrays.scatter(queue.languages, *settled),
                tf.nest.map_structure(stacked, queue.done, found),
            )
        ]

    def _next_batch(self, queue: _Queue) -> tuple[Windows, Windows]:
        """Until a recording's language is known, its windows go one by one, in their order."""
        starts = queue.waiting.starts
        waiting = gather_rows(queue.waiting, arrays.descending(tf.reduce_max(starts) - starts))
        ready = tf.equal(waiting.unrepeated, waiting.unrepeated[0])
        if self._tokens.languages:
            owners = self._recordings.owners(waiting.starts)
            ready &= (tf.gather(queue.languages, owners) >= 0) | (owners != earlier(owners, -1))
        chosen = ready & (tf.cumsum(ints(ready)) <= self._batch)
        return waiting.where(chosen), waiting.where(~chosen)

    def _searched(self, windows: Windows, languages: Tensor, voiced: Tensor) -> Searched:
        manifest, lengths = self._manifest, windows.ends - windows.starts
        gains = tf.where(self._repairs, self._recordings.gains(windows), 1.0)[:, :, None]
        zeros = tf.zeros_like(lengths)
        may_differ = (self._given < 0) & (lengths >= _LONG)
        spoken = tf.reduce_max(tf.where(voiced, tf.range(manifest.audio.positions), 0), 1)
        prompt = Prompt(languages, may_differ, lengths, spoken, self._following)
        rules = SpeechRules(manifest, prompt, self._suppress_ids)

        def source(row: Tensor) -> list[Tensor]:
            start, end, gain = gather_rows((windows.starts, windows.ends, gains), row)
            frames = self._recordings.samples(start, end) * gain
            if manifest.audio.masked:  # its encoder would pass over the rest
                frames = frames[:, : end - start]
            return [frames, tf.reshape(end - start, [1])]

        options = SimpleNamespace(**vars(self._options))
        options.no_repeat_ngram_size = tf.where(
            (windows.unrepeated[0] > 0) & (options.no_repeat_ngram_size < 1),
            banned_ngram_size(manifest.vocab_size),
            options.no_repeat_ngram_size,
        )
        padding = zeros[:, None] + manifest.pad_id
        request = Request(
            wanted=zeros < 1,
            max_lengths=self._limits(lengths) + rules.length,
            beam_sizes=zeros + options.beam_size,
            options=options,
            suppress_ids=tf.constant([manifest.pad_id]),
            prefix_ids=padding,
            constraint_ids=padding[:, :, None],
            constraint_kinds=zeros[:, None],
            row_seeds=tf.cast(zeros, tf.int64),
            forced_length=rules.length,
            continuing=np.zeros(manifest.vocab_size, bool),
            rules=rules,
        )
        found = self._search(source, request)
        heard = found.notes or rules.notes
        ids, counts, scores, cut = (
            each[:, 0] for each in (found.ids, found.lengths, found.scores, found.cut)
        )
        status = tf.where(scores > NO_SCORE, cut, int(Status.INVALID_INPUT))
        ids = tf.pad(ids, [[0, 0], [0, 1]])  # so that it is never empty
        return Searched(windows.starts, windows.ends, ids, counts, scores, status, *heard)

    def _limits(self, lengths: Tensor) -> Tensor:
        """The most tokens for windows of those lengths."""
        limits = self._manifest.audio.most_tokens(lengths)
        limits = tf.where(self._options.max_length > 0, self._options.max_length, limits)
        return tf.minimum(limits, self._manifest.max_target_length - 1)  # one is for a language

    def _checked(
        self, windows: Windows, found: Searched, voiced: Tensor
    ) -> tuple[Searched, Windows]:
        """What stands of the outputs, and the windows to search next, of which some are empty."""
        manifest, (starts, ends, unrepeated) = self._manifest, windows
        invalid = tf.equal(found.status, int(Status.INVALID_INPUT))
        cut = tf.equal(found.status, int(Status.HIT_LENGTH_LIMIT))
        loops = checks.loops(found, manifest.first_timestamp)
        loud = self._recordings.loud(windows)
        speech = checks.has_speech(found, loud, voiced, cut | loops, manifest)
        speech |= tf.logical_not(self._repairs)

        # Other bounds nearly always end a loop. A ban on repeats would also forbid real ones.
        repairs = speech & self._repairs & (self._options.max_length < 1) & (unrepeated < 1)
        halved = repairs & (cut | loops) & (ends - starts >= _LONG)
        banned = repairs & cut & ~halved
        stands = speech & ~halved & ~banned & ~invalid
        status = tf.where(loops & ~cut, int(Status.REPETITIVE), found.status)
        found = found._replace(
            lengths=tf.where(stands, found.lengths, 0),
            status=tf.where(stands | invalid, status, int(Status.FINISHED)),
        )
        quarter = (ends - starts) // 4
        middles = self._recordings.pauses(starts + quarter, ends - quarter)
        checked = found._replace(lengths=found.lengths * ints(self._repairs))
        doubted, sparse = checks.sparse_segments(checked, loud | voiced, manifest.first_timestamp)
        ids = checks.with_true_start(checked, voiced, manifest.first_timestamp)
        return found._replace(ids=tf.where(doubted, manifest.pad_id, ids)), concatenated(
            Windows.between(starts, starts),  # so that there is one
            Windows.between(starts, middles).where(halved),
            Windows.between(middles, ends).where(halved),
            Windows(starts, ends, ints(banned)).where(banned),
            checks.left_out(checked, voiced, manifest.first_timestamp),
            sparse,
        )
