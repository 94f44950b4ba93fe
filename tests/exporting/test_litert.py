import json
import shutil
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_seq2seq as ks
from keras_seq2seq.cli import main
from keras_seq2seq.errors import ExportError, InputError
from keras_seq2seq.exporting.litert import export as litert_export
from keras_seq2seq.exporting.litert.editing import write_litert
from keras_seq2seq.exporting.litert.export import builtin_graph
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.runtime.engines.litert import LiteRtGenerator
from keras_seq2seq.runtime.options import MAX_LENGTH, MAX_TEXT_BYTES
from keras_seq2seq.runtime.results import OUTPUTS
from tests.basics import ROOT, run_python, without_modules
from tests.helpers import make_half, pad, shake, small_transformer, token_log_probs
from tests.speech_models import tiny_whisper, tone
from tests.text_graph.kit import TEXTS, seeded, tokenizer_of

SAMPLES = ROOT / "tests/samples"
DATES = json.loads((SAMPLES / "format-1/outputs.json").read_bytes())
SOURCES = [[3, 4, 5, 6, 7, 8, 9], [5], [9, 3, 3, 10]]


def runner_of(path, **options):
    return Interpreter(str(path), **options).get_signature_runner()


def assert_same(have, want):
    for got, expected in zip(have, want, strict=True):
        assert got.status == expected.status
        assert [each.text or each.ids for each in got.hypotheses] == [
            each.text or each.ids for each in expected.hypotheses
        ]
        assert got.hypotheses[0].score == pytest.approx(expected.hypotheses[0].score, abs=1e-3)


@pytest.fixture(scope="module")
def dates():
    return ks.load_model(SAMPLES / "format-1/model.keras", compile=False)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path, model = tmp_path_factory.mktemp("litert") / "dates.tflite", SAMPLES / "format-1"
    assert main(["export", str(model / "model.keras"), "--no-text", f"--out={path}"]) == 0
    return path


def test_it_has_one_signature_and_only_built_in_operators(path):
    (signature,) = Interpreter(str(path)).get_signature_list().values()
    assert (signature["inputs"], set(signature["outputs"])) == (["source_ids"], set(OUTPUTS))
    codes = schema.ModelT.InitFromPackedBuf(path.read_bytes()).operatorCodes
    assert schema.BuiltinOperator.CUSTOM not in [each.builtinCode for each in codes]


@pytest.mark.parametrize(("batch_size", "workers"), [(1, 1), (3, 2)])
def test_it_gives_what_the_stored_onnx_file_gives(path, batch_size, workers):
    sources = [row["source"] for row in DATES] + ["", "1"]
    have = LiteRtGenerator(path, workers).search(sources, batch_size=batch_size)
    assert_same(have, ks.OnnxGenerator(SAMPLES / "format-1/model.onnx").search(sources))


@pytest.mark.parametrize("kernels", ["AUTO", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"])
def test_bad_ids_get_status_2_and_the_interpreter_goes_on(path, dates, kernels):
    run = runner_of(path, experimental_op_resolver_type=OpResolverType[kernels])
    good = dates.tokenizer.encode(DATES[0]["source"])
    for bad in [-1], [dates.tokenizer.source_vocab_size], [2**40 + 5], [5] * (MAX_LENGTH + 1):
        assert run(source_ids=pad([bad]))["status"].tolist() == [2]
        found = run(source_ids=pad([bad, good]))
        assert found["status"].tolist() == [2, 0]
        assert dates.tokenizer.decode(found["output_ids"][1, 0]) == DATES[0]["text"]
    for rows, width in (0, 0), (0, 3), (2, 0):
        found = run(source_ids=np.zeros((rows, width), np.int64))
        assert found["output_lengths"].tolist() == [[0]] * rows


def test_the_commands_open_it_without_tensorflow(path, tmp_path):
    pairs = tmp_path / "pairs.tsv"
    pairs.write_text("".join(f"{row['source']}\t{row['text']}\n" for row in DATES))
    unnamed = shutil.copy(path, tmp_path / "model.bin")
    commands = [["generate", path, pairs], ["evaluate", unnamed, pairs, "--json"]]
    commands += [["inspect", path, "--json"]]
    script = without_modules("tensorflow", "keras") + "from keras_seq2seq.cli import main\n"
    script += "\n".join(f"assert not main({list(map(str, each))})" for each in commands)
    lines = run_python("-c", script).splitlines()
    assert lines[: len(DATES)] == [row["text"] for row in DATES]
    assert json.loads(lines[len(DATES)])["exact_match"] == 100
    assert json.loads("".join(lines[len(DATES) + 1 :]))["format"] == "litert"


def test_translate_takes_its_options_and_says_that_it_cannot_protect(path, tmp_path, capsys):
    (tmp_path / "en.json").write_text(json.dumps({"day": DATES[0]["source"]}))
    out = tmp_path / "de.json"
    assert not main(["translate", str(path), str(tmp_path / "en.json"), f"--out={out}"])
    assert json.loads(out.read_text()) == {"day": DATES[0]["text"]}
    assert "Export it again, with protect" in capsys.readouterr().err


def test_a_call_may_name_the_files_own_prefix_and_no_other(dates):
    fixed = replace(manifest_of(dates).with_defaults({"prefix": "1 "}), frozen=True)
    assert fixed.options({"prefix": "1 "}) == fixed.defaults
    with pytest.raises(InputError, match="has another prefix"):
        fixed.options({"prefix": "2 "})


def test_without_the_interpreter_a_command_names_the_extra(path):
    script = without_modules("ai_edge_litert") + "from keras_seq2seq.cli import main\n"
    script += f"sys.stderr = sys.stdout; assert main(['inspect', {str(path)!r}]) == 2"
    assert "Install keras-seq2seq[litert]." in run_python("-c", script)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.generate(["1"], beam_size=7), "fixed, and this one has beam_size="),
        (lambda x: x.generate(["1"], prefixes=["2"]), "no prefixes"),
        (lambda x: x.generate(["1"], constraints=[["2"]]), "constraints"),
        (lambda x: x.score([("1", "2")]), "targets to score"),
    ],
)
def test_a_call_for_what_the_file_cannot_do_is_refused(path, call, message):
    with pytest.raises(InputError, match=message):
        call(LiteRtGenerator(path))


@pytest.mark.parametrize("kept", [0, 6, 12, 2000, -2000])
def test_a_part_of_a_file_is_refused(path, tmp_path, kept):
    (tmp_path / "part.tflite").write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"part\.tflite"):
        LiteRtGenerator(tmp_path / "part.tflite")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top_k": 5}, "cannot sample"),
        ({"n_best": 2, "beam_size": 2, "text": True}, "n_best 1"),
        ({"glossary": {"May": "05"}, "text": False}, "glossary only if it takes text"),
        ({"quantize": "int4"}, "must be one of"),
    ],
)
def test_what_it_cannot_do_is_refused_at_export(dates, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ks.export_litert(dates, tmp_path / "model.tflite", **options)
    assert not list(tmp_path.iterdir())


def test_a_model_over_the_size_limit_is_refused(dates, tmp_path, monkeypatch):
    monkeypatch.setattr(litert_export, "_MOST_WEIGHTS", 100)
    with pytest.raises(InputError, match="takes 100 at most"):
        ks.export_litert(dates, tmp_path / "model.tflite")


def test_an_op_that_is_not_built_in_is_refused_by_name():
    function = tf.function(tf.linalg.det).get_concrete_function(tf.TensorSpec([None, None]))
    with pytest.raises(InputError, match="no built-in operator for this model's MatrixDeterminant"):
        builtin_graph(function, tf.Module())


@pytest.mark.parametrize("name", ["ids", "text"])
def test_the_stored_samples_keep_their_outputs(tmp_path, name):
    shutil.unpack_archive(SAMPLES / "format-2/litert.tar.xz", tmp_path, filter="data")
    generator = LiteRtGenerator(tmp_path / f"{name}.tflite")
    assert generator.generate(row["source"] for row in DATES) == [row["text"] for row in DATES]


def test_python_leaves_the_tokens_to_a_file_that_takes_text(tmp_path, monkeypatch):
    shutil.unpack_archive(SAMPLES / "format-2/litert.tar.xz", tmp_path, filter="data")
    generator, source = ks.load(tmp_path / "text.tflite"), DATES[0]["source"]
    with pytest.raises(ValueError, match=r"sources\[1\]: Its length is 5,0.*Split it\.$"):
        generator.generate([source, "1 " * 2500], truncate=True)
    with pytest.raises(ValueError, match="takes text. For ids, export it with text=False"):
        generator.generate([[5, 6]])
    monkeypatch.delattr(ks.Tokenizer, "encode")
    assert generator.generate([source]) == [DATES[0]["text"]]


@pytest.mark.slow
@pytest.mark.parametrize("quantize", [None, "int8"])
def test_a_file_that_differs_from_its_model_is_not_kept(tmp_path, monkeypatch, quantize):
    model, convert = small_transformer(stack={"num_layers": 1}), litert_export.convert
    other = shake(small_transformer(stack={"num_layers": 1}), 2.0)
    monkeypatch.setattr(litert_export, "convert", lambda _, *more: convert(other, *more))
    with pytest.raises(ExportError, match="was not kept"):
        ks.export_litert(model, tmp_path / "model.tflite", quantize=quantize)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_int8_holds_a_tied_table_once_and_scores_as_the_model_does(tmp_path):
    stack = {"num_layers": 1, "hidden_dim": 256, "num_heads": 1, "norm": "rms"}
    model = shake(small_transformer(8000, stack, logit_scale=0.5), 0.02)
    path = tmp_path / "model.tflite"
    ks.export_litert(model, path, quantize="int8", n_best=3, max_length=6)
    assert path.stat().st_size < 0.3 * 4 * model.count_params()
    together = LiteRtGenerator(path).search(SOURCES)
    assert_same(LiteRtGenerator(path).search(SOURCES, batch_size=1), together)
    found = together[0].hypotheses
    expected = token_log_probs(model, SOURCES[0], [each.ids for each in found])
    np.testing.assert_allclose([each.token_scores for each in found], expected, atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoder", "decoder", "options"),
    [
        ("lstm", "lstm", {"n_best": 2}),
        ("gru", "transformer", {"beam_size": 1}),
        ("rnn", "gru", {"min_length": 3, "suppress_tokens": [4, 4], "quantize": "int8"}),
        ("transformer", "rnn", {"repetition_penalty": 1.5, "no_repeat_ngram_size": 2}),
        ("transformer", "parallel", {}),
    ],
)
def test_each_kind_of_model_and_search(encoder, decoder, options, tmp_path):
    halves = make_half("Encoder", encoder, 8), make_half("Decoder", decoder, 8)
    model, options = shake(ks.Seq2Seq(*halves, vocab_size=12)), dict(options)
    path, quantize = tmp_path / "model.tflite", options.pop("quantize", None)
    ks.export_litert(model, path, quantize=quantize, **options)
    assert_same(LiteRtGenerator(path).search(SOURCES), model.search(SOURCES, **options))


@pytest.mark.slow
def test_a_model_of_your_own(tmp_path):
    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
    embed = ks.TokenAndPositionEmbedding(12, 8)
    features = ks.TransformerDecoderBlock(2, 8)(embed(target), embed(source))
    model = ks.Seq2Seq.from_model(keras.Model([source, target], keras.layers.Dense(12)(features)))
    ks.export_litert(model, tmp_path / "model.tflite")
    assert_same(LiteRtGenerator(tmp_path / "model.tflite").search(SOURCES), model.search(SOURCES))


@pytest.mark.slow
def test_vectors_as_sources(tmp_path):
    model = shake(small_transformer(stack={"num_layers": 1}, source_features=3))
    ks.export_litert(model, tmp_path / "model.tflite")
    sources = [np.random.default_rng(n).normal(size=(n, 3)).astype("float32") for n in (2, 7)]
    assert_same(LiteRtGenerator(tmp_path / "model.tflite").search(sources), model.search(sources))
    vectors = np.full((2, 4, 3), [[[np.nan]], [[1.0]]], np.float32)
    run = runner_of(tmp_path / "model.tflite")
    found = run(source_features=vectors, source_lengths=np.array([4, 5]))
    assert found["status"].tolist() == [2, 2]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bpe", {"protect": True, "split_sentences": True, "glossary": {"dog": "Hund"}}),
        ("char", {"beam_size": 1}),
    ],
)
def test_a_file_that_takes_text_does_what_python_does(kind, options, tmp_path):
    model = shake(small_transformer(tokenizer=tokenizer_of(kind), stack={"num_layers": 1}))
    model.set_search_defaults(max_length=16, **options)
    ks.export_litert(model, tmp_path / "model.tflite", text=True)
    (signature,) = Interpreter(str(tmp_path / "model.tflite")).get_signature_list().values()
    outputs = ["lost_text", "output_text", "score", "status"]
    assert signature == {"inputs": ["text"], "outputs": outputs}
    exported = LiteRtGenerator(tmp_path / "model.tflite")

    @settings(seeded, max_examples=40)
    @given(TEXTS, st.binary(max_size=12))
    def check(texts, octets):
        texts = [text.rstrip("\0") for text in texts]
        served = exported.serve([text.encode() for text in texts] + [b"\xff" + octets])
        expected = model.search(texts)
        assert served["status"].tolist() == [*(each.status for each in expected), 2]
        want = [each.hypotheses[0].text.rstrip("\0") for each in expected]
        assert [text.decode() for text in served["text"]] == [*want, ""]

    check()
    texts = ["The dog sees <b>a park</b>. Is it {dog}?", "", "A"]
    assert_same(exported.search(texts), model.search(texts))
    assert exported.serve([b"a" * (MAX_TEXT_BYTES + 1), b"a b " * 5000])["status"].tolist() == [
        2,
        2,
    ]
    assert exported.serve([])["text"] == exported.serve([b""])["text"][1:] == []


def test_8_bits_leave_a_spectrogram_in_floats(tmp_path):
    model, clip = tiny_whisper(), tone(300)[None]
    log_mel = model.source_embedding.log_mel
    function = tf.function(log_mel.call, input_signature=[tf.TensorSpec(clip.shape)])
    graph = builtin_graph(function.get_concrete_function(), tf.Module())
    litert_export.round_weights(graph, model)
    write_litert(graph, {}, tmp_path / "mel.tflite")
    (found,) = runner_of(tmp_path / "mel.tflite")(samples=clip).values()
    np.testing.assert_allclose(found, log_mel(clip), atol=1e-3)
