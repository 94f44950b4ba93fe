"""Every step round the search, in the graph and in Python, with a model that errs."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from hypothesis import example, given
from hypothesis import strategies as st

from keras_seq2seq.exporting import text_io
from keras_seq2seq.exporting.litert.editing import write_litert
from keras_seq2seq.exporting.litert.export import builtin_graph
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import LengthRule, Manifest
from keras_seq2seq.runtime.options import SearchOptions
from keras_seq2seq.runtime.sources import TokenSources, from_byte_rows, pad
from keras_seq2seq.search.graph import input_specs
from keras_seq2seq.search.prompts import with_typed_tag
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text_graph.arrays import Ranges
from keras_seq2seq.text_graph.pipeline import Pipeline
from tests.text_graph.kit import FRAGMENTS, TEXT, seeded, tokenizer_of

GLOSSARY = {
    **{"dog": "Hund", "hot dog": "Würstchen", "dog sees": "sieht", "公园": "Park", "狗": "Hund"},
    **{"park": "Dvořák½", "ΟΔΟΣ": "BMW X5", "a-b": "园", "İ": "Katze"},
}
NAMES = ["X1", "X2", "X3", "x1", "x2", "Y1", "X1-a", "X2-", "\ufdd4", "\ufdd4"]
OUTPUT = st.lists(st.sampled_from(FRAGMENTS + NAMES * 12), max_size=10).map("".join)
AMONG_CAPITALS = ["{dog}", " ", "HOT DOG", "A>>de<<", "ß", "McDONALD", "s", "DR. LEE"]
SHOUTED = st.lists(st.sampled_from(AMONG_CAPITALS) | TEXT.map(str.upper))
PROSE = [
    *[" The dog sees a park", " in the park", ", is it hot", "; the dog", " sees. It", "，狗在跑"]
    * 3,
    *(" 1,000", " 123", " 123", " 12 345", " 9.15 pm", " 7.00 pm", " 1990s", " 1.2.2013", " ١٢٣"),
    *(" 4.5", " 2.5½", " $2.5", " $1", " $2 billion", " {a}", " <b>", "</b>", " [b]", "[/b]", " ♪"),
    *("[i]t", "&#8217;", "&eacute;", "&#xE9;", "&#146;", "&#99999999;", "&shy;", "\xad", "`", "´t"),
    *(" 120万", " 2.5 亿", "\u200b", "\u200bs", " <b>dog</b> ♪", " dog dog dog dog dog dog"),
    " %s, a" * 17,
    " 123 and" * 17,
]
LONG = st.lists(st.sampled_from(PROSE), min_size=3, max_size=30).map("".join)
TAGGED = (TEXT | LONG).map(">>de<< ".__add__)
SOURCES = st.lists(
    TEXT | LONG | TAGGED | SHOUTED.map(lambda x: "".join(x[:3])), min_size=1, max_size=6
)
MANY = [  # enough for the model to err in many ways, whatever else is drawn
    " ".join(
        ["The dog sees a park", "in the park", "is it hot"][(i + k) % 3] for k in range(3 + i % 5)
    )
    + ["", " 123456789", " <b>dog</b>"][i % 3]
    + " a" * (i // 15)
    for i in range(90)
]
ROWS = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]
SWITCHES = ("split_sentences", "protect", "repair")
PREFIXES = ["", "", "", " Summarize: "]


def erring_search(tokenizer, inputs, options, written):
    """A checksum of a row's inputs decides whether it copies, drops, loops or writes at random."""
    source, pad_id = sides_of(tokenizer).source, tokenizer.pad_id
    ids, terms, kinds, seeds = (
        tf.cast(inputs[name], tf.int32)
        for name in ("source_ids", "constraint_ids", "constraint_kinds", "row_seeds")
    )
    ids = tf.pad(ids[:, len(source.prefix_ids) :], [[0, 0], [0, 1]], constant_values=pad_id)
    real = tf.where(ids != pad_id, 1, 0)
    lengths = tf.reduce_sum(real, 1) - len(source.suffix_ids)
    terms = tf.pad(terms, [[0, 0], [0, 1], [0, 1]], constant_values=pad_id)
    checksum = tf.reduce_sum(ids * real * (tf.range(tf.shape(ids)[1]) % 7 + 1), 1) + seeds
    checksum += tf.reduce_sum(tf.where(terms != pad_id, terms, 0), [1, 2])
    checksum += tf.reduce_sum(tf.pad(kinds, [[0, 0], [0, 1]]), 1)
    checksum += tf.cast(options["no_repeat_ngram_size"] + options["beam_size"], tf.int32)

    manner, places = checksum[:, None] % 9, tf.range(tf.shape(ids)[1] + 30)[None]
    picks = tf.where(tf.equal(manner, 0), places % 2, places)  # a loop
    picks += tf.where(tf.equal(manner, 1) & (places >= checksum[:, None] % 11), 1, 0)  # a gap
    copies = tf.gather(ids, tf.minimum(picks, tf.maximum(lengths - 1, 0)[:, None]), batch_dims=1)
    chosen = checksum % tf.size(written[1])
    others = tf.pad(tf.gather(written[0], chosen), [[0, 0], [0, tf.size(places)]])
    outputs = tf.where(tf.equal(manner, 2), others[:, : tf.size(places)], copies)

    own = tf.where(tf.equal(manner, 0), 30, lengths[:, None] // tf.maximum(manner - 5, 1))
    own = tf.where(tf.equal(manner, 2), tf.minimum(tf.gather(written[1], chosen), 30)[:, None], own)
    own, scores = (
        tf.where(lengths[:, None] > 0, own, 0),
        -tf.cast(checksum[:, None] % 5, tf.float32),
    )
    counts = tf.reduce_sum(tf.where(terms != pad_id, 1, 0), 2)
    too_many = (tf.reduce_sum(counts, 1) > 128) | (tf.reduce_sum(tf.minimum(counts, 1), 1) > 32)
    status = tf.where(too_many, 2, tf.where(tf.equal(checksum % 13, 0) & (lengths > 0), 1, 0))
    return {
        "output_ids": tf.cast(outputs[:, None], tf.int64),
        "token_scores": tf.where(places < own, scores, 0.0)[:, None],
        "output_lengths": tf.cast(own, tf.int64),
        "scores": scores,
        "status": tf.cast(status, tf.int64),
    }


class InPython(Generator):
    written = None

    def __init__(self, manifest):
        super().__init__(manifest)
        specs = [input_specs(manifest), ROWS]
        self._search = tf.function(
            lambda inputs, written: erring_search(self.tokenizer, inputs, inputs, written),
            input_signature=specs,
            autograph=False,
        )

    def run(self, inputs):
        return {name: each.numpy() for name, each in self._search(inputs, self.written).items()}


def traced(manifest):
    others = [tf.TensorSpec([3], tf.bool), tf.TensorSpec([None], tf.int32)]

    @tf.function(input_signature=[*ROWS, *ROWS, *others], autograph=False)
    def run(texts, lengths, written, written_lengths, switches, prefix):
        def search(inputs, options, _):
            ids = tf.cast(inputs["source_ids"], tf.int32)
            inputs["source_ids"] = with_typed_tag(ids, manifest.tokenizer)  # as Python has it
            return erring_search(manifest.tokenizer, inputs, options, [written, written_lengths])

        inputs = {name: switches[i] for i, name in enumerate(SWITCHES)} | {"source_prefix": prefix}
        return text_io.best_texts(
            Pipeline(manifest, search, Ranges.of_rows(texts, lengths), inputs)
        )

    return run


def in_tensorflow(function, folder):
    return lambda *inputs: {name: each.numpy() for name, each in function(*inputs).items()}


def in_litert(function, folder):
    specs = tf.nest.flatten(function.input_signature)
    specs = [tf.TensorSpec(each.shape, each.dtype, f"x{i}") for i, each in enumerate(specs)]
    flat = tf.function(lambda *x: function.python_function(*x), autograph=False)
    graph = builtin_graph(flat.get_concrete_function(*specs), tf.Module())
    write_litert(graph, {}, folder / "steps.tflite")
    runner = Interpreter(str(folder / "steps.tflite")).get_signature_runner()

    def run(*given):
        inputs = zip(specs, given, strict=True)
        return runner(**{spec.name: np.array(x, spec.dtype.as_numpy_dtype) for spec, x in inputs})

    return run


def padded(rows):
    return [
        pad(rows, (len(rows), max(1, *map(len, rows))), 0, np.int32),
        np.int32(list(map(len, rows))),
    ]


@pytest.mark.parametrize(
    "runtime", [in_tensorflow, pytest.param(in_litert, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("kind", "style"),
    [
        ("char", TermStyle.FORCED),
        pytest.param("word", TermStyle.FORCED, marks=pytest.mark.slow),
        ("lower_bpe", TermStyle.ANNOTATED),
        pytest.param("tagged_lower_bpe", TermStyle.ANNOTATED, marks=pytest.mark.slow),
        pytest.param("tagged_char", TermStyle.FORCED, marks=pytest.mark.slow),
        pytest.param("unigram", TermStyle.REPLACED, marks=pytest.mark.slow),
        pytest.param("byte_pairs", TermStyle.REPLACED, marks=pytest.mark.slow),
    ],
)
def test_the_graph_does_what_python_does(kind, style, runtime, tmp_path):
    tokenizer = tokenizer_of(kind)
    numbers = tokenizer.vocab_size, tokenizer.pad_id, tokenizer.eos_id, 4096, 64
    sources, rule = TokenSources.of(tokenizer), LengthRule(2, 10)
    manifest = Manifest(
        tokenizer, sources, *numbers, rule, SearchOptions(beam_size=1), (), style, window=40
    )
    manifest = replace(manifest, folds_capitals=kind in ("char", "tagged_char", "byte_pairs"))
    manifest = manifest.with_defaults({"glossary": GLOSSARY, "task": "translate"})
    run, in_python, statuses = runtime(traced(manifest), tmp_path), InPython(manifest), set()
    mostly = st.sampled_from([True, True, False])

    @seeded
    @given(
        SOURCES, st.lists(OUTPUT, min_size=4), st.tuples(*[mostly] * 3), st.sampled_from(PREFIXES)
    )
    @example(
        [f"{i} " + "The dog sees a park " * 12 for i in "abcd"],
        ["a"] * 4,
        (True,) * 3,
        PREFIXES[-1],
    )
    @example(MANY, ["a"] * 4, (True,) * 3, "")
    def check(texts, written, switches, prefix):
        in_python.written = padded(list(map(sides_of(tokenizer).target.encode_bare, written)))
        options = dict(zip(SWITCHES, switches, strict=True))
        results = in_python.results(texts, task="summarize" if prefix else "translate", **options)
        if any(each.error for each in results):
            return
        octets = padded([list(text.encode()) for text in texts])
        got = run(*octets, *in_python.written, switches, list(prefix.encode()))

        best = [each.hypotheses[0] for each in results]
        assert from_byte_rows(got["output_text"]) == [x.text.encode().rstrip(b"\0") for x in best]
        assert got["status"].tolist() == [each.status for each in results]
        lost = [each.lost_text.encode().rstrip(b"\0") for each in results]
        assert from_byte_rows(got["lost_text"]) == lost
        np.testing.assert_allclose(got["score"], [each.score for each in best], atol=1e-5)
        statuses.update(got["status"].tolist())

    check()
    assert len(statuses) >= 5  # the model erred in many ways
