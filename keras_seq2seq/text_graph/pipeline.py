"""From texts, through the search, to texts: `runtime/generator.py` inside a graph."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import (
    MAX_SENTENCES,
    MAX_TEXT_BYTES,
    NO_SCORE,
    PREFIX_STARTS,
    Status,
    Task,
    task_of_prefix,
)
from keras_seq2seq.runtime.prompts import (
    MAX_PREFIX_TOKENS,
    TEXT_INPUTS,
    prefix_of,
    spaces_every_text,
)
from keras_seq2seq.runtime.repairing import NARROWEST_BEAM
from keras_seq2seq.runtime.results import STATUSES, status_of
from keras_seq2seq.runtime.rows import SEED_STEP
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import WHITE
from keras_seq2seq.text.checks import Failure, banned_ngram_size
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text_graph import arrays, checks, readable, sentences, tokenizer, utf8
from keras_seq2seq.text_graph.arrays import Ranges, earlier, indices, ints, later, places_of
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.characters import is_in
from keras_seq2seq.text_graph.repairing import Job, Passages, Totals, search_and_repair
from keras_seq2seq.text_graph.rewriting import GraphRewriter, Rules
from keras_seq2seq.text_graph.stream import BLANK, END, Stream

_OPTIONS = ("split_sentences", "protect", "repair", "n_best", "beam_size", "no_repeat_ngram_size")
_INVALID = int(Status.INVALID_INPUT)
_BY_RANK = [Status.FINISHED, *reversed(STATUSES.values())]
_RANKS = [_BY_RANK.index(status_of(failures)) for failures in range(2 * Failure.INVALID)]

# From the inputs for some rows, the options, and the rows' texts, to the first rows' outputs.
BatchSearch = Callable[[Tensors, Tensors, Tensor], Tensors]


class Pipeline:
    """Texts go in and come out as UTF-8. A row is a sentence of a text, or a part of one.

    Args:
        manifest: The model's.
        search: It is traced once.
        texts: At least one.
        inputs: The options, and the bytes of `source_prefix`, where they differ from the defaults.
        prefixes: For each text, how its output starts.
        padding: It is added to the length by which sources are batched.

    Attributes:
        found: The search's outputs for each row.
        spelt: The code points of each output of each row.
        status: That of each text.
    """

    def __init__(
        self,
        manifest: Manifest,
        search: BatchSearch,
        texts: Ranges,
        inputs: Tensors,
        prefixes: Ranges | None = None,
        padding: Tensor = 0,
    ) -> None:
        self._manifest, self._tokenizer = manifest, manifest.text_tokenizer()
        self._search = search
        self._given = {
            x: inputs[x] for x in manifest.option_inputs(manifest.defaults) if x in inputs
        }
        self._options = {
            x: inputs.get(x, tf.constant(getattr(manifest.defaults, x))) for x in _OPTIONS
        }
        rewriter = GraphRewriter(manifest.rewriter, manifest.defaults.glossary)
        prefix = inputs.get("source_prefix", TEXT_INPUTS["source_prefix"])
        read, valid = self._read_with_prefix(texts, ints(prefix))
        free, self._prefix_ids = texts.lengths >= 0, None
        if prefixes is not None:
            self._prefix_ids, fine = self._encoded_prefixes(prefixes)
            free, valid = self._prefix_ids.lengths < 1, valid & fine

        tags, read = rewriter.without_tags(read)
        whole, few = sentences.split(read, free & self._options["split_sentences"], MAX_SENTENCES)
        self._sentences, valid = whole, valid & few
        protect, task = self._options["protect"], self._task()
        translates, complete = task[Task.TRANSLATE], ~task[Task.SUMMARIZE]
        free = tf.gather(free, whole.owners)
        rows = Stream.of(whole.texts.only(tf.gather(valid, whole.owners)))
        rows, kinds = readable.readable(rows, rewriter.kinds(rows), protect)
        first = self._first_passages(rows, kinds, protect & complete & free)
        job = Job(
            manifest,
            rewriter,
            rows.symbols,
            Rules(protect, complete, translates, free),
            tags and tags.take(whole.owners),
            repairs=self._options["repair"] & translates,
            summarizes=~complete,
            search=self._search_batch,
            padding=padding,
        )
        outputs = search_and_repair(job, first, kinds)

        self.found, self._lost = outputs.found, outputs.lost
        self._of_rows, self._rows = outputs.sentences, sentences.in_parts(whole, outputs.sentences)
        self.spelt = self._with_ends(outputs.spelt, rows, first)
        ranks = whole.grouped(arrays.look_up(_RANKS, outputs.failures)).padded(0)
        worst = arrays.look_up(_BY_RANK, tf.reduce_max(ranks, 1))
        self.status = tf.cast(tf.where(valid, worst, _INVALID), tf.int64)

    @property
    def owners(self) -> Tensor:
        """The text of each row."""
        return self._rows.owners

    def joined(self, outputs: Stream) -> Ranges:
        """From an output for each row, to one for each text."""
        texts = sentences.join(outputs, self._rows)
        return utf8.encode(texts).ranges.only(self.status != _INVALID)

    def score(self, scores: Tensor, lengths: Tensor) -> Tensor:
        """The mean over the sentences that gave any token, of the mean over such parts."""
        counted = ints(lengths > 0)
        parts = Totals(self._of_rows, tf.size(self._sentences.owners))(counted)
        parts = tf.maximum(tf.gather(parts, self._of_rows), 1)
        weights = tf.cast(counted, tf.float32) / tf.cast(parts, tf.float32)
        total, count = (
            tf.reduce_sum(self._rows.grouped(each).padded(0.0), 1)
            for each in (scores * weights, weights)
        )
        return tf.where(self.status != _INVALID, total / tf.maximum(count, 1.0), NO_SCORE)

    def lost_text(self) -> Ranges:
        spaces = arrays.symbol_where(self._lost.lengths > 0, BLANK)
        texts = Stream(
            arrays.interleaved(self._lost, spaces, arrays.symbol_where(self._rows.last, END))
        )
        texts = texts.stripped(tf.equal(texts.symbols, BLANK))
        return utf8.encode(texts).ranges.only(self.status != _INVALID)

    def _task(self) -> dict[Task, Tensor]:
        """Whether it is each one. A call's prefix may ask for another task than the file's."""
        solid = self._source_prefix[arrays.first_from(~is_in(WHITE, self._source_prefix), 0) :]
        solid = tf.where((solid >= ord("A")) & (solid <= ord("Z")), solid + 32, solid)
        asks = {}
        for task, start in PREFIX_STARTS.items():
            first = tf.concat([solid, [0] * len(start)], 0)[: len(start)]
            asks[task] = tf.reduce_sum(ints(tf.not_equal(first, list(map(ord, start))))) < 1
        asks[Task.MAP] = ~(asks[Task.TRANSLATE] | asks[Task.SUMMARIZE])
        differs = self._has_prefix & ~asks[task_of_prefix(prefix_of(self._tokenizer))]
        own = self._manifest.defaults.task
        return {
            task: asks[task] | ~differs if task == own else asks[task] & differs for task in asks
        }

    def _first_passages(self, rows: Stream, kinds: Tensor, peels: Tensor) -> Passages:
        starts, ends = readable.cores(rows, kinds)
        never = rows.starts < 0
        forced = (self._options["n_best"] > 1) | (not self._manifest.rewriter.stand_ins.numbered)
        return Passages(
            starts=tf.where(peels, starts, rows.starts),
            ends=tf.where(peels, ends, rows.ends),
            sentences=indices(starts),
            forced=never | forced & self._manifest.autoregressive,
            unrepeated=never,
            unfinished=never,
        )

    def _with_ends(self, spelt: Ranges, sentences: Stream, cores: Passages) -> Ranges:
        """Puts back what stood before and after each sentence."""
        own, rows = self._of_rows, indices(spelt.starts) // tf.shape(self.found["scores"])[1]
        before = Ranges(sentences.symbols, sentences.starts, cores.starts - sentences.starts)
        after = Ranges(sentences.symbols, cores.ends, sentences.ends - cores.ends)
        before = before.take(own).only(own != earlier(own, -1)).take(rows)
        after = after.take(own).only(own != later(own, -1)).take(rows)
        return Stream.of(before, spelt, after).ranges

    def _search_batch(
        self,
        texts: Stream,
        of_rows: Tensor,
        constraints: Tensors,
        unrepeated: Tensor,
        repair: Tensor,
    ) -> Tensors:
        manifest, side = self._manifest, sides_of(self._tokenizer).source
        # The prefix rides along as a first row, which spares the graph a second tokenizer.
        both = Stream(tf.concat([self._source_prefix, texts.symbols], 0))
        bare = tokenizer.encode_bare(side, both).ranges
        own = bare.take(indices(of_rows) + 1).cut(manifest.max_source_length + 1)
        ids = tokenizer.framed(side, own).ranges
        inputs = {"source_ids": ids.cut(manifest.max_source_length + 1).padded(manifest.pad_id)}
        inputs["source_prefix_ids"] = self._prefix_input(bare.take(tf.zeros_like(of_rows)))
        owners = tf.gather(self._sentences.owners, of_rows)
        options = dict(self._given)
        if manifest.autoregressive:
            numbers = of_rows - tf.gather(self._sentences.by_text.starts, owners)
            inputs |= constraints | {"row_seeds": owners + SEED_STEP * numbers}
            if self._prefix_ids is not None:
                inputs["prefix_ids"] = self._prefix_ids.take(owners).padded(manifest.pad_id)
            size = tf.cast(self._options["no_repeat_ngram_size"], tf.int64)
            banned = tf.constant(banned_ngram_size(manifest.vocab_size), tf.int64)
            options["no_repeat_ngram_size"] = tf.where(unrepeated & tf.equal(size, 0), banned, size)
            beam = tf.cast(self._options["beam_size"], tf.int64)
            options["beam_size"] = tf.where(repair, tf.maximum(beam, NARROWEST_BEAM), beam)
        found = self._search({x: tf.cast(inputs[x], tf.int64) for x in inputs}, options, owners)
        measures = {"source_lengths": own.lengths, "source_repeats": checks.repeats(Stream.of(own))}
        return found | {name: x[: tf.size(found["status"])] for name, x in measures.items()}

    def _read_with_prefix(self, texts: Ranges, prefix: Tensor) -> tuple[Stream, Tensor]:
        """Reads the texts, and keeps the code points of the prefix for the sources."""
        prefix = tf.gather(prefix, places_of(prefix > 0))  # a client may pad it
        self._has_prefix = tf.size(prefix) > 0
        texts = texts.cut(MAX_TEXT_BYTES + 1)
        read, valid = _read(Stream(tf.concat([prefix, [END], Stream.of(texts).symbols], 0)).ranges)
        end = read.ends[0]
        prefix = read.symbols[:end]
        last = tf.reduce_max(
            tf.pad(tf.where(is_in(WHITE, prefix), 0, indices(prefix) + 1), [[0, 1]])
        )
        if not spaces_every_text(sides_of(self._tokenizer).source):
            last = tf.where(last > 0, end, 0)
        self._source_prefix = tf.concat([prefix[:last], [END]], 0)
        return Stream(read.symbols[end + 1 :]), valid[1:] & valid[0]

    def _prefix_input(self, ids: Ranges) -> Tensor:
        """As `runtime.prompts.prompt_inputs` makes it. The search refuses a negative id."""
        manifest = self._manifest
        unknown_id = sides_of(self._tokenizer).source.vocabulary.unknown_id
        never_empty = ids._replace(lengths=tf.maximum(ids.lengths, 1))
        padded = never_empty.cut(MAX_PREFIX_TOKENS + 1).padded(manifest.pad_id)
        nothing = tf.where(self._has_prefix, manifest.eos_id, manifest.pad_id)
        padded = tf.where(tf.equal(padded, unknown_id), -1, padded)
        return tf.where(ids.lengths[:, None] < 1, nothing, padded)

    def _encoded_prefixes(self, prefixes: Ranges) -> tuple[Ranges, Tensor]:
        side = sides_of(self._tokenizer).target
        texts, valid = _read(prefixes)
        if side.vocabulary.kind != "char":  # a space belongs to the token after it
            texts = texts.stripped(is_in(WHITE, texts.symbols))
        ids = tokenizer.encode_bare(side, texts)
        valid &= ids.totals(tf.equal(ids.symbols, side.vocabulary.unknown_id)) < 1
        return ids.ranges.cut(self._manifest.max_target_length + 1), valid


def _read(octets: Ranges) -> tuple[Stream, Tensor]:
    """Empties the texts that are too long or are not UTF-8, and says which are neither."""
    short = octets.lengths <= MAX_TEXT_BYTES
    texts, valid = utf8.decode(Stream.of(octets.only(short)))
    return texts.keep(texts.spread(valid)), short & valid
