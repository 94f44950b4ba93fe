"""Every step round the search, in the graph and in Python, with any outputs for a model's."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given
from hypothesis import strategies as st

from keras_seq2seq.errors import InputError
from keras_seq2seq.exporting.litert.conversion import builtin_graph
from keras_seq2seq.exporting.litert.writing import write_litert
from keras_seq2seq.runtime.manifest import LengthRule, Manifest
from keras_seq2seq.runtime.options import SearchOptions
from keras_seq2seq.runtime.rows import RowMaker
from keras_seq2seq.runtime.sources import TokenSources, pad
from keras_seq2seq.text import sentences
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text_graph.arrays import Ranges, indices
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
SOME_IN_CAPITALS = st.lists(
    TEXT | TEXT | SHOUTED.map(lambda x: "".join(x[:3])), min_size=1, max_size=8
)


def traced(manifest):
    rows = [tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)]

    @tf.function(input_signature=[rows, rows, tf.TensorSpec([2], tf.bool)], autograph=False)
    def run(texts, outputs, switches):
        switches = {"split_sentences": switches[0], "protect": switches[1]}
        pipeline = Pipeline(manifest, Ranges.of_rows(*texts), switches)
        status = pipeline.status(tf.zeros_like(pipeline.owners))
        return pipeline.search_inputs(indices(pipeline._rows)) | {
            "text": pipeline.joined(pipeline.spelt(*outputs), status).padded(-1),
            "lost": pipeline.lost_text(status).padded(-1),
        }

    return run


def in_tensorflow(function, folder):
    return lambda *inputs: {name: each.numpy() for name, each in function(*inputs).items()}


def in_litert(function, folder):
    specs = tf.nest.flatten(function.input_signature)
    specs = [tf.TensorSpec(each.shape, each.dtype, f"x{i}") for i, each in enumerate(specs)]
    flat = tf.function(lambda *x: function.python_function(x[:2], x[2:4], x[4]), autograph=False)
    graph = builtin_graph(flat.get_concrete_function(*specs), tf.Module())
    write_litert(graph, {}, folder / "steps.tflite")
    runner = Interpreter(str(folder / "steps.tflite")).get_signature_runner()

    def run(texts, outputs, switches):
        inputs = zip(specs, [*texts, *outputs, switches], strict=True)
        return runner(**{spec.name: np.array(x, spec.dtype.as_numpy_dtype) for spec, x in inputs})

    return run


def padded(rows):
    return [pad(rows, (len(rows), max(map(len, rows))), 0, np.int32), list(map(len, rows))]


def spelt(rows):
    return [bytes(row[row >= 0].tolist()).decode() for row in rows]


@pytest.mark.parametrize(
    "runtime", [in_tensorflow, pytest.param(in_litert, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("kind", "style"),
    [
        ("char", TermStyle.FORCED),
        ("word", TermStyle.FORCED),
        ("lower_bpe", TermStyle.ANNOTATED),
        pytest.param("tagged_lower_bpe", TermStyle.ANNOTATED, marks=pytest.mark.slow),
        pytest.param("tagged_char", TermStyle.FORCED, marks=pytest.mark.slow),
        ("unigram", TermStyle.REPLACED),
        ("byte_pairs", TermStyle.REPLACED),
    ],
)
def test_the_graph_does_what_python_does(kind, style, runtime, tmp_path):
    tokenizer = tokenizer_of(kind)
    numbers = tokenizer.vocab_size, tokenizer.pad_id, tokenizer.eos_id, 4096, 64
    sources, rule = TokenSources.of(tokenizer), LengthRule(2, 10)
    manifest = Manifest(tokenizer, sources, *numbers, rule, SearchOptions(), (), style)
    manifest = replace(manifest, folds_capitals=kind in ("char", "tagged_char", "byte_pairs"))
    manifest = manifest.with_defaults({"glossary": GLOSSARY})
    run, lost_text = runtime(traced(manifest), tmp_path), manifest.rewriter.source.lost_text

    @seeded
    @given(SOME_IN_CAPITALS, st.lists(OUTPUT, min_size=4), st.booleans(), st.booleans())
    def check(texts, written, split, protect):
        maker = RowMaker(manifest, manifest.options({"split_sentences": split, "protect": protect}))
        try:
            by_text = [maker.rows(text, None, (), i) for i, text in enumerate(texts)]
        except InputError:
            return
        rows = [row for own in by_text for row in own]
        outputs = {
            id(row): sides_of(tokenizer).target.encode_bare(text if len(row.rewritten.text) else "")
            for row, text in zip(rows, written * len(rows), strict=False)
        }
        outputs |= {id(row): [] for row in rows if row.rewritten.only_spans}
        octets = [list(text.encode()) for text in texts]
        got = run(padded(octets), padded(list(outputs.values())), [split, protect])

        assert set(got.pop("source_prefix_ids").flat) == {tokenizer.pad_id}  # its own
        for name, expected in maker.graph_inputs(
            [*rows, *filter(None, map(maker.rival, rows))]
        ).items():
            if name in got:
                assert got[name].tolist() == expected.tolist(), name
        assert spelt(got["text"]) == [
            sentences.join(
                [maker.text_of(row, outputs[id(row)]) for row in own], [r.gap for r in own]
            )
            for own in by_text
        ]
        lost = [[lost_text(row.rewritten.text) for row in own] for own in by_text]
        assert spelt(got["lost"]) == [" ".join(filter(None, own)) for own in lost]

    check()
