"""From texts, through the search, to texts: `runtime/generators/base.py` inside a graph."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq2seq.runtime import framing
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import MAX_SENTENCES, MAX_TEXT_BYTES, NO_SCORE, Status
from keras_seq2seq.runtime.rows import SEED_STEP
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import WHITE
from keras_seq2seq.text.source_prefix import MAX_PREFIX_TOKENS, spaces_every_text
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text_graph import coverage, sentences, stand_ins, tokenizer, utf8
from keras_seq2seq.text_graph.arrays import Ranges, indices, ints, places_of, scatter
from keras_seq2seq.text_graph.batching import Tensors, search_in_batches
from keras_seq2seq.text_graph.characters import is_in
from keras_seq2seq.text_graph.rewriting import GraphRewriter
from keras_seq2seq.text_graph.stream import END, Stream

_INVALID = int(Status.INVALID_INPUT)


class Pipeline:
    """Traces the steps before the search at once, and the others when they are asked for.

    A row is a sentence of a text. Texts go in and come out as UTF-8.

    Args:
        manifest: The model's.
        texts: At least one.
        switches: `split_sentences`, `protect` and the bytes of `source_prefix`, where they differ
            from the defaults.
        prefixes: For each text, how its output starts.
    """

    def __init__(
        self,
        manifest: Manifest,
        texts: Ranges,
        switches: Tensors,
        prefixes: Ranges | None = None,
    ) -> None:
        self._manifest, self._tokenizer = manifest, manifest.text_tokenizer()
        self._rewriter = GraphRewriter(manifest.rewriter, manifest.defaults.glossary)
        split, protect = (
            switches.get(name, tf.constant(getattr(manifest.defaults, name)))
            for name in ("split_sentences", "protect")
        )
        prefix = switches.get("source_prefix", framing.TEXT_INPUTS["source_prefix"])
        read, valid = self._read_with_prefix(texts, ints(prefix))
        free, self._prefix_ids = texts.lengths >= 0, None
        if prefixes is not None:
            self._prefix_ids, fine = self._encoded_prefixes(prefixes)
            free, valid = self._prefix_ids.lengths < 1, valid & fine

        parts, few = sentences.split(read, free & split, MAX_SENTENCES)
        self._sentences, self._valid = parts, valid & few
        rows = Stream.of(parts.texts.only(tf.gather(self._valid, parts.owners)))
        free = tf.gather(free, parts.owners)
        self._rewritten = self._rewriter.rewrite(rows, protect, free)
        self._copied = self._rewritten.only_spans & free
        self._sources = self._rewritten.texts.only(~self._copied)
        # The row of each source. One that shows the model terms is also searched without them.
        self._rows = indices(parts.owners)
        if (plain := self._rewritten.plain) is not None:
            twice = places_of(self._rewritten.allowances > 0)
            both = Stream.of(self._sources).symbols, Stream.of(plain.take(twice)).symbols
            self._sources = Stream(tf.concat(both, 0)).ranges
            self._rows = tf.concat([self._rows, twice], 0)

    @property
    def owners(self) -> Tensor:
        """The text of each row."""
        return self._sentences.owners

    def search(self, search: Callable[[Tensor], Tensors], padding: Tensor = 0) -> Tensors:
        """The search's outputs for each row. `search` takes some of the sources' numbers.

        `padding` is added to the length by which sources are batched.
        """
        terms = tf.gather(self._rewritten.required.lengths, self._rows)
        found = search_in_batches(search, self._sources.lengths + padding, terms)
        if self._rewritten.plain is None:
            return found
        own, status = indices(self.owners), found["status"]
        rivals = tf.range(tf.size(own), tf.size(self._rows))
        rows, sums = tf.gather(self._rows, rivals), tf.reduce_sum(found["token_scores"][:, 0], 1)
        fine = (tf.gather(status, rows) != _INVALID) & tf.equal(tf.gather(status, rivals), 0)
        enough = tf.gather(sums, rows) - tf.gather(self._rewritten.allowances, rows)
        chosen = scatter(
            own, rows, tf.where(fine & (tf.gather(sums, rivals) > enough), rivals, rows)
        )
        return {name: tf.gather(each, chosen) for name, each in found.items()}

    def search_inputs(self, sources: Tensor) -> Tensors:
        manifest, parts, rows = self._manifest, self._sentences, tf.gather(self._rows, sources)
        side, texts = sides_of(self._tokenizer).source, Stream.of(self._sources.take(sources))
        # The prefix rides along as a first row, which spares the graph a second tokenizer.
        both = Stream(tf.concat([self._source_prefix, texts.symbols], 0))
        bare = tokenizer.encode_bare(side, both).ranges
        ids = tokenizer.framed(side, bare.take(indices(sources) + 1)).ranges
        inputs = {"source_ids": ids.cut(manifest.max_source_length + 1).padded(manifest.pad_id)}
        inputs["source_prefix_ids"] = self._prefix_input(bare.take(tf.zeros_like(sources)))
        if manifest.autoregressive:
            owners = tf.gather(parts.owners, rows)
            inputs |= self._rewriter.constraints(self._rewritten, rows)
            numbers = rows - tf.gather(parts.by_text.starts, owners)
            inputs["row_seeds"] = owners + SEED_STEP * numbers
            if self._prefix_ids is not None:
                inputs["prefix_ids"] = self._prefix_ids.take(owners).padded(manifest.pad_id)
        return {name: tf.cast(each, tf.int64) for name, each in inputs.items()}

    def spelt(self, ids: Tensor, lengths: Tensor) -> Stream:
        """The code points of one output for each row, with its spans back in it."""
        names, rewritten = self._manifest.rewriter.stand_ins, self._rewritten
        marked = None if names.numbered else rewritten.span_counts > 0
        written = Stream.of(Ranges.of_rows(ints(ids), ints(lengths)))
        written = tokenizer.decode(self._tokenizer, written, marked)
        written = self._rewriter.recased(written, rewritten)
        outputs = Stream.of(written.ranges, rewritten.texts.only(self._copied)).ranges
        return stand_ins.restore(names, outputs, rewritten.spans, rewritten.span_counts)

    def joined(self, outputs: Stream, status: Tensor) -> Ranges:
        texts = sentences.join(outputs, self._sentences)
        return utf8.encode(texts).ranges.only(status != _INVALID)

    def status(self, by_row: Tensor) -> Tensor:
        worst = tf.reduce_max(self._sentences.grouped(ints(by_row)).padded(0), 1)
        return tf.cast(tf.where(self._valid, worst, _INVALID), tf.int64)

    def score(self, scores: Tensor, lengths: Tensor, status: Tensor) -> Tensor:
        """The mean over the sentences that gave any token."""
        counted = tf.cast(lengths > 0, tf.float32)
        total, count = (
            tf.reduce_sum(self._sentences.grouped(each).padded(0.0), 1)
            for each in (scores * counted, counted)
        )
        return tf.where(status != _INVALID, total / tf.maximum(count, 1.0), NO_SCORE)

    def lost_text(self, status: Tensor) -> Ranges:
        rows, last = Stream.of(self._rewritten.texts), self._sentences.last
        lost = self._rewriter.coverage.lost(rows)
        texts = rows.blanked(rows.is_end & ~rows.spread(last))
        return utf8.encode(coverage.runs(texts, lost)).ranges.only(status != _INVALID)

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
        """As `runtime.framing.graph_inputs` makes it. The search refuses a negative id."""
        manifest, unknown_id = (
            self._manifest,
            sides_of(self._tokenizer).source.vocabulary.unknown_id,
        )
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
