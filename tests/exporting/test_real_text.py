"""Paragraphs, glossaries and bad text, in each runtime."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import onnx as onnx_format
import onnxruntime
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import keras_seq2seq as ks
from keras_seq2seq.errors import Notice
from keras_seq2seq.exporting.onnx.passes.graphs import all_nodes, subgraphs
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator
from keras_seq2seq.text.terms import TermStyle
from tests.basics import ROOT, run_python, without_modules
from tests.helpers import make_half, shake, small_transformer

PAIRS = [(f"the {a} dog sees {a} cats. 狗在跑。", f"der {a} Hund sieht {a} Katzen") for a in "abcd"]
GLOSSARY = {"dog": "Hund", "hot dog": "Würstchen", "dog sees": "guckt", "猫": "Katze", "cat": "猫"}
SAMPLING = {"temperature": 1.0, "seed": 5, "protect": True}
TEXTS = [
    "The dog runs. A Hot  Dog!\n\n  Two cats, one cat.\r\n",
    "我的猫在跑。狗在跑！",
    "a hot dog sees dogs",
    "Hi {dog}, %s has %s at https://a.example/x?y=1. 🐕",
    "\n \u3000",
    "a\0b",
    "  Add 1½ <b>dogs</b> | %s ",
]


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    model = shake(small_transformer(tokenizer=ks.Tokenizer.train(PAIRS), stack={"num_layers": 1}))
    settings_of(model).term_style = TermStyle.REPLACED
    model.set_search_defaults(task="translate", protect=False, max_length=40, early_stopping=1)
    return model


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    lines = [f"{source}\t{target}\ta note\r\n" for source, target in GLOSSARY.items()]
    (folder / "terms.tsv").write_text("\ufeffSource\tTarget\n" + "".join(lines), encoding="utf-8")
    ks.export_onnx(model, folder / "model.onnx", text=False, glossary=folder / "terms.tsv")
    ks.export_onnx(model, folder / "text.onnx", text=True, glossary=GLOSSARY)
    (folder / "serving" / "9").mkdir(parents=True)
    written = ks.export_saved_model(model, folder / "serving", next_version=True, glossary=GLOSSARY)
    assert written == folder / "serving" / "10"
    return folder


@pytest.fixture(scope="module")
def onnx(folder):
    return OnnxFileGenerator(folder / "model.onnx", threads=1)


@pytest.fixture(scope="module")
def text_file(folder):
    return OnnxFileGenerator(folder / "text.onnx", threads=1)


@pytest.fixture(scope="module")
def saved(folder):
    return SavedModelGenerator(folder / "serving" / "10")


def assert_same(results, expected):
    for have, want in zip(results, expected, strict=True):
        assert [(x.text, x.ids) for x in have.hypotheses] == [
            (x.text, x.ids) for x in want.hypotheses
        ]
        assert have.hypotheses[0].score == pytest.approx(want.hypotheses[0].score, abs=1e-4)


def best_texts(generator, texts, **options):
    return [result.hypotheses[0].text for result in generator.search(texts, **options)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split_sentences": False, "repair": False},
        {"protect": True},
        {"n_best": 3},
        {"prefix": "der a "},
        SAMPLING,
    ],
    ids=str,
)
def test_every_runtime_gives_the_same(model, onnx, text_file, saved, options):
    options = dict(options)
    prefixes = [options.pop("prefix", ""), *[""] * (len(TEXTS) - 1)]
    served = saved.loaded.generate_text(TEXTS, prefix=prefixes, **options)
    expected = model.search(TEXTS, glossary=GLOSSARY, prefixes=prefixes, **options)
    for row, result in enumerate(onnx.search(TEXTS, prefixes=prefixes, **options)):
        assert result.status == expected[row].status == served["status"][row]
        assert len(result.hypotheses) == (served["scores"][row].numpy() > -1e9).sum()
        for rank, (ours, want) in enumerate(
            zip(result.hypotheses, expected[row].hypotheses, strict=True)
        ):
            got = {k: served[k].numpy()[row, rank] for k in served if served[k].ndim > 1}
            assert ours.text == want.text == got["text"].decode()
            assert ours.ids == want.ids == got["output_ids"][: got["output_lengths"]].tolist()
            np.testing.assert_allclose([ours.score, got["scores"]], want.score, atol=1e-4)
            tokens = got["token_scores"][: got["output_lengths"]]
            np.testing.assert_allclose(tokens, want.token_scores, atol=1e-4)
        assert len({each.text for each in result.hypotheses}) == len(result.hypotheses)
    assert expected[0].hypotheses[0].text.startswith(prefixes[0].strip())
    assert_same(text_file.search(TEXTS, prefixes=prefixes, **options), expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"split_sentences": False}, {"protect": True}, {"beam_size": 1}, SAMPLING],
    ids=str,
)
def test_a_bare_client_of_the_text_file_gets_python_s_text(onnx, text_file, options):
    types = {bool: bool, int: "int64", float: "float32"}
    inputs = {name: np.array(value, types[type(value)]) for name, value in options.items()}
    served = text_file.serve([text.encode() for text in TEXTS], **inputs)
    expected = onnx.search(TEXTS, **options)
    assert served["text"] == [each.hypotheses[0].text.encode().rstrip(b"\0") for each in expected]
    assert served["status"].tolist() == [each.status for each in expected]
    np.testing.assert_allclose(
        served["score"], [x.hypotheses[0].score for x in expected], atol=1e-4
    )


def test_the_text_file_is_standard_and_needs_only_its_text(folder):
    proto = onnx_format.load(folder / "text.onnx")
    assert {node.domain for node in all_nodes(proto.graph)} == {""}
    # Two loops away from them, the search would multiply by weights that are not packed.
    inner = [x for node in proto.graph.node for x in subgraphs(node)]
    deep = [y for x in inner for node in x.node for y in subgraphs(node)]
    products = [node for x in deep for node in all_nodes(x) if node.op_type == "MatMul"]
    assert products and not [node for node in products if node.input[1].startswith("weight_")]
    session = onnxruntime.InferenceSession(folder / "text.onnx")
    assert [(x.name, x.type) for x in session.get_inputs()] == [("text", "tensor(uint8)")]
    for shape in (0, 0), (0, 3), (2, 0), (2, 3):
        text, status = session.run(["output_text", "status"], {"text": np.zeros(shape, "uint8")})
        assert (text.shape, status.tolist()) == ((shape[0], 0), [0] * shape[0])


def test_python_runs_the_search_alone_and_then_needs_the_file_no_more(folder, onnx, tmp_path):
    path = tmp_path / "text.onnx"
    size = path.write_bytes((folder / "text.onnx").read_bytes())
    bare = OnnxFileGenerator(path)
    with path.open("r+b") as file:
        file.write(bytes(size))
    assert [each.name for each in bare._session.get_inputs()] == ["source_ids"]
    np.testing.assert_allclose(bare.score(PAIRS), onnx.score(PAIRS), atol=1e-5)


def test_a_text_file_that_a_tool_has_changed_runs_whole_and_takes_ids(folder, onnx, tmp_path):
    proto = onnx_format.load(folder / "text.onnx")
    proto.graph.name += " moves every weight"
    onnx_format.save(proto, tmp_path / "text.onnx")
    text_file = OnnxFileGenerator(tmp_path / "text.onnx")
    assert [each.name for each in text_file._session.get_inputs()] == ["text"]
    np.testing.assert_allclose(text_file.score(PAIRS), onnx.score(PAIRS), atol=1e-5)
    given = {"constraints": [[[70, 71]], []], "glossary": {}}
    assert_same(text_file.search([[9, 2], "a"], **given), onnx.search([[9, 2], "a"], **given))


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [("lstm", "gru"), ("gru", "parallel")], ids="-".join)
def test_other_models_go_from_text_to_text(kinds, tmp_path):
    tokenizer = ks.Tokenizer.train(PAIRS, source_tokens="char", target_tokens="word")
    halves = make_half("Encoder", kinds[0], 8), make_half("Decoder", kinds[1], 8)
    model = shake(ks.Seq2Seq(*halves, tokenizer))
    ks.export_onnx(model, tmp_path / "model.onnx", text=True, split_sentences=True)
    served = OnnxFileGenerator(tmp_path / "model.onnx").serve([text.encode() for text in TEXTS])
    expected = model.search(TEXTS, split_sentences=True)
    assert served["text"] == [each.hypotheses[0].text.encode() for each in expected]
    assert served["lost_text"] == [each.lost_text.encode().rstrip(b"\0") for each in expected]


def test_only_a_model_that_reads_text_gives_a_text_file(tmp_path):
    with pytest.raises(ValueError, match="needs a model with a tokenizer"):
        ks.export_onnx(small_transformer(), tmp_path / "model.onnx", text=True)


def test_a_paragraph_is_its_sentences_with_its_line_breaks(onnx):
    a, b, c = best_texts(onnx, ["The dog runs.", "A Hot  Dog!", "Two cats, one cat."])
    assert best_texts(onnx, TEXTS[:1]) == [f"{a} {b}\n\n  {c}\r\n"]


def test_terms_and_protected_spans_appear(onnx):
    required = [["Hund", "Würstchen", "猫"], ["Katze"], ["Würstchen", "guckt"], []]
    for terms, text in zip(required, best_texts(onnx, TEXTS[:4]), strict=True):
        assert all(term in text for term in terms)
    (text,) = best_texts(onnx, TEXTS[3:4], protect=True, max_length=60)
    assert all(span in text for span in ("{dog}", "https://a.example/x?y=1", "🐕"))
    assert text.count("%s") == 2


def test_blank_input_gives_nothing_even_as_ids(onnx, saved):
    blanks = ["", " ", "\t \r\n", "\u3000\u00a0"]
    assert onnx.generate(blanks) == onnx.generate(blanks, split_sentences=False) == [""] * 4
    assert saved.serve({"text": blanks})["text"].tolist() == [b""] * 4
    assert onnx.generate([onnx.tokenizer.encode("  \t")]) == [[]]


def test_an_output_of_spaces_cannot_end():
    tokenizer = ks.Tokenizer.train([("a b", "a b")], source_tokens="char", target_tokens="char")
    model = small_transformer(tokenizer=tokenizer, stack={"num_layers": 1}, tie_embeddings=False)
    space, a, end = tokenizer.encode(" a")
    model.projection.kernel.assign(0 * model.projection.kernel)
    model.projection.bias.assign([{end: 9, space: 5, a: 4}.get(i, 0) for i in range(7)])
    assert model.generate(["b"], length_penalty=0) == ["a"]
    assert model.score([("b", " ")]) > model.score([("b", "a")])


def test_bad_text_is_flagged_and_spares_its_neighbours(onnx, text_file, saved):
    bad = [
        b"a \xff\xfe",
        b"\xed\xa0\x80",
        b"7" * 5000,
        b"x" * 200_000,
        b"Go. " * 2000,
    ]
    for served in saved.serve({"text": [b"a dog", *bad]}), text_file.serve([b"a dog", *bad]):
        assert served["status"].tolist()[1:] == [2] * len(bad)
        assert list(served["text"]) == [best_texts(onnx, ["a dog"])[0].encode()] + [b""] * len(bad)
        assert np.isfinite(served["score"]).all()
    assert saved.serve({"text": tf.constant([], tf.string)})["text"].shape == (0,)
    for option in {"n_best": 0}, {"n_best": 2**40}, {"beam_size": -1}, {"prefix": ["a", "b"]}:
        assert saved.loaded.generate_text(["a"], **option)["status"].numpy().tolist() == [2]


def test_a_text_does_not_depend_on_what_a_server_batches_it_with(saved):
    def first(texts):
        served = saved.loaded.generate_text(texts, max_length=20)
        return served["status"].numpy().tolist()[0], served["text"].numpy()[0, 0]

    # Blank sentences cost nothing to search, but count towards the limits of one batch.
    assert first(["a dog", *[""] * 15_000]) == first(["a dog"]) != (2, b"")


def test_a_memory_budget_splits_batches_and_refuses_only_what_cannot_fit(onnx, text_file, saved):
    texts = [f"the {letter} sees cats " * 40 for letter in "abcd"] + ["the a " * 300]
    length = max(len(onnx.tokenizer.encode(text)) for text in texts[:-1])
    budget = np.float32(1.5 * onnx.manifest.footprint.gib(length, 4, 40, False))
    expected = [text.encode() for text in best_texts(onnx, texts[:-1])]
    in_onnx = text_file.serve([text.encode() for text in texts], max_memory=np.array(budget))
    served = saved.loaded.generate_text(texts, max_memory=budget)
    assert in_onnx["text"] == served["text"].numpy()[:, 0].tolist() == [*expected, b""]
    assert in_onnx["status"][-1] == served["status"][-1] == 2


def test_n_best_may_pass_the_beam_size_for_text_as_for_ids(saved):
    served = saved.loaded.generate_text(["the a sees"], beam_size=2, n_best=4)
    ids = np.array([saved.tokenizer.encode("the a sees")])
    expected = saved.loaded.generate_ids(ids, beam_size=2, n_best=4)
    assert served["status"][0] == expected["status"][0] < 2
    np.testing.assert_allclose(served["scores"], expected["scores"], atol=1e-5)


def test_a_long_source_is_refused_or_cut_with_a_notice():
    stack = {"num_layers": 1, "max_length": 6}
    model = small_transformer(tokenizer=ks.Tokenizer.train(PAIRS), stack=stack)
    with pytest.raises(ValueError, match="at most 6 tokens"):
        model.generate(["123456789"])
    with pytest.warns(Notice) as notices:
        assert model.generate(["123456789"], truncate=True) == model.generate(["1234"])
    assert any("Source 0 has been cut" in str(each.message) for each in notices)


def meta_graph(path):
    (graph,) = saved_model_pb2.SavedModel.FromString(
        (path / "saved_model.pb").read_bytes()
    ).meta_graphs
    return graph


def test_the_signatures_take_every_option(folder, saved):
    signatures, manifest = meta_graph(folder / "serving" / "10").signature_def, saved.manifest
    assert set(signatures["generate_ids"].inputs) == {
        "source_ids",
        *manifest.option_inputs(manifest.defaults),
    }
    assert {"allow_unknown", "max_memory", "repair"} <= set(signatures["generate_text"].inputs)


def test_the_saved_model_keeps_tf_serving_s_contract(folder):
    path = folder / "serving" / "10"
    graph = meta_graph(path)
    functions = graph.graph_def.library.function
    nodes = [*graph.graph_def.node, *(node for each in functions for node in each.node_def)]
    used = {node.op for node in nodes} - {each.signature.name for each in functions}
    core = run_python("-c", _CORE_OPS).split()
    assert used <= set(core)
    # A product with a transposed table is many times as slow.
    assert not [node for node in nodes if "MatMul" in node.op and node.attr["transpose_b"].b]
    assert not [op for op in used if "PyFunc" in op or "Xla" in op]
    assert not any(
        "_XlaMustCompile" in each.attr and each.attr["_XlaMustCompile"].b for each in functions
    )

    assert list(graph.signature_def["serving_default"].inputs) == ["text"]
    for name in ("serving_default", "generate_text", "generate_ids"):
        outputs = graph.signature_def[name].outputs.values()
        assert all(each.tensor_shape.dim[0].size == -1 for each in outputs)
    (record,) = tf.data.TFRecordDataset(path / "assets.extra" / "tf_serving_warmup_requests")
    assert b"serving_default" in record.numpy()


_CORE_OPS = """
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as session
ops = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList()))
print(*(op.name for op in ops.op))
"""


@pytest.mark.slow
def test_saved_model_cli_runs_it_without_keras_or_this_package(onnx, folder, tmp_path):
    script = without_modules("keras_seq2seq", "keras", "tensorflow_text") + (
        "from tensorflow.python.tools import saved_model_cli\nsaved_model_cli.main()"
    )
    flags = ["--dir", folder / "serving" / "10", "--tag_set", "serve", "--outdir", tmp_path]
    flags += ["--signature_def", "serving_default", "--input_exprs", "text=['A dog. A cat.']"]
    run_python("-c", script, "run", *flags)
    (text,) = np.load(tmp_path / "text.npy", allow_pickle=True)
    assert [text.decode()] == best_texts(onnx, ["A dog. A cat."])


def test_threads_get_the_answers_of_one(onnx):
    calls = [
        lambda: onnx.search(TEXTS[:2], max_length=6),
        lambda: onnx.search(["x"], temperature=1.0, seed=3, max_length=4),
        lambda: onnx.score(PAIRS[:2]),
        lambda: onnx.search(["x"], beam_size=0),
        lambda: onnx.search([[10**6]]),
    ]

    def answer(index):
        try:
            return calls[index]()
        except ValueError as error:
            return str(error)

    expected = list(map(answer, range(len(calls))))
    order = random.Random(0).choices(range(len(calls)), k=120)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, order)) == [expected[i] for i in order]


ABSENT = ("tensorflow", "keras", "onnx", "matplotlib", "sacrebleu", "pyarrow", "filelock")


def slim(*arguments, stdin=""):
    script = without_modules(*ABSENT) + "from keras_seq2seq.cli import main\nsys.exit(main())"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", cwd=ROOT)


def test_generate_and_score_stream_without_tensorflow(onnx, folder, tmp_path):
    lines = [f"a {'b ' * (i % 7)}{i}" for i in range(150)]  # more than one window
    flags = ["--batch-size", 1, "--beam-size", 1, "--max-length", 3, "--jsonl"]
    done = slim("generate", folder / "model.onnx", *flags, stdin="\n".join(lines))
    texts = [json.loads(line)["text"] for line in done.stdout.split("\n")[:-1]]
    assert texts == best_texts(onnx, lines, beam_size=1, max_length=3)

    (tmp_path / "pairs.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in PAIRS), encoding="utf-8")
    with (tmp_path / "pairs.tsv").open("a") as file:
        file.write("7" * 5000 + "\ttoo long\n")
    scores = slim("score", folder / "model.onnx", tmp_path / "pairs.tsv").stdout.split()
    np.testing.assert_allclose(list(map(float, scores)), [*onnx.score(PAIRS), -1e9], atol=1e-5)

    done = slim("generate", folder / "serving" / "10")
    assert done.returncode == 2 and "needs tensorflow, which is not installed" in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_each_answer_at_once(onnx, folder):
    import os
    import pty

    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "keras_seq2seq", "generate", folder / "model.onnx", "--jsonl"]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, cwd=ROOT) as process:
        for text in ("a", "the dog"):
            os.write(keyboard, f"{text}\n".encode())
            assert [json.loads(process.stdout.readline())["text"]] == best_texts(onnx, [text])
        os.write(keyboard, b"\x04")
    assert process.returncode == 0
