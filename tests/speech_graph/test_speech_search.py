"""A small random model's search, against a plain loop over its forward pass, and in each export."""

import tarfile
import wave
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

import keras_seq2seq as ks
from keras_seq2seq.exporting.onnx.passes.graphs import all_nodes
from keras_seq2seq.exporting.verification import verify_speech
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.runtime.manifest import LengthRule
from keras_seq2seq.runtime.sources import from_byte_rows
from keras_seq2seq.search.hypotheses import Beams
from keras_seq2seq.speech_graph.rules import Prompt, SpeechRules
from tests.doc_examples import run_examples
from tests.speech_models import LANGUAGES, tiny_whisper, tone, whisper_tokens

IDS = {token.strip("<|>") or token: i for i, token in enumerate(whisper_tokens())}
END, ZERO = IDS["endoftext"], IDS["0.00"]


def swelling(hertz, seconds):
    samples = tone(hertz, seconds)
    return (samples * np.cos(np.arange(len(samples)) / 2000) ** 2).astype("float32")


CLIPS = [swelling(300, 1.9), swelling(900, 0.7), swelling(2500, 1.5)]
RECORDINGS = [*CLIPS, swelling(500, 5), np.zeros(100, "float32")]


@pytest.fixture(scope="module")
def model():
    """Its weights are large enough to leave no ties."""
    model = tiny_whisper(seed=3)
    table = model.target_embedding.table
    table.assign(np.random.default_rng(0).normal(0, 0.8, table.shape))
    model.decoder.positions.table.assign(np.random.default_rng(1).normal(0, 2, (48, 16)))
    return model


def by_whispers_rules(logits, written, length):
    """Each rule by itself, as Radford et al. and their code describe it."""
    logits, stamps = logits.copy(), [i for i in written if i >= ZERO]
    logits[END + 1 : ZERO] = -np.inf
    if not written:
        logits[:ZERO] = logits[ZERO + min(50, length - 1) + 1 :] = -np.inf
        return logits
    closes = written[-1] >= ZERO and len(written) > 1 and written[-2] < ZERO
    if closes:
        logits[:END] = -np.inf
    elif written[-1] >= ZERO:
        logits[ZERO:] = -np.inf
    logits[ZERO : stamps[-1] + (not closes)] = -np.inf
    if np.logaddexp.reduce(logits[ZERO:]) > logits[:ZERO].max():
        logits[:ZERO] = -np.inf
    if stamps[-1] - ZERO >= length:  # this one is ours
        logits[:END] = -np.inf
    return logits


def greedy(model, clip, language=None, task="transcribe", steps=24):
    """The language, and each segment's start and bytes."""
    frames = np.pad(clip, (0, -len(clip) % 320)).reshape(1, -1, 320)
    length = frames.shape[1]

    @tf.function
    def forward(target):
        return model([tf.constant(frames), tf.constant([length]), target])[0]

    def next_logits(ids):
        return forward(tf.constant([[*ids, *[0] * (30 - len(ids))]]))[len(ids)].numpy()

    first = next_logits([])
    language, written = language or max(LANGUAGES, key=lambda code: first[IDS[code]]), []
    while len(written) < steps and END not in written:
        logits = next_logits([IDS[language], IDS[task], *written])
        written.append(int(by_whispers_rules(logits, written, length).argmax()))
    bounds = [i for i, token in enumerate(written) if token >= ZERO]
    texts = [
        ((written[a] - ZERO) / 50, model.tokenizer.decode(written[a + 1 : b]).strip(" \n\t\r\0"))
        for a, b in zip(bounds, [*bounds[1:], None], strict=True)
    ]
    return language, [(start, text) for start, text in texts if any(map(str.isalnum, text))]


@pytest.mark.parametrize("options", [{}, {"source_language": "French", "target_language": "en"}])
def test_greedy_search_follows_whispers_prompt_and_timestamps(model, options):
    prompt = ("fr", "translate") if options else ()
    results = model.search(CLIPS, beam_size=1, max_length=24, repair=False, **options)
    found = [(x.language, [(each.start, each.text) for each in x.segments]) for x in results]
    assert found == [greedy(model, clip, *prompt) for clip in CLIPS]
    assert all(segments for _, segments in found)


@pytest.mark.parametrize(
    "written", ["", "3", "3 a", "3 a b 9", "3 a 9 9", "3 a 9 12 b", "0 a 70 80"]
)
def test_each_rule_for_timestamps(model, written):
    written = [ZERO + int(x) if x.isdigit() else IDS[x] for x in written.split()]
    logits = np.random.default_rng(0).normal(0, 3, (2, 40, ZERO + 101)).astype("float32")
    logits[:, ::2, ZERO:] -= 4
    lengths, position, zeros = [30, 80], 2 + len(written), tf.zeros([2, 40])
    ids = tf.tile([[0, 0, 0, *written]], [80, 1])

    def changed(spoken):
        prompt = Prompt(tf.fill([2], -1), zeros[:, 0] > 0, lengths, spoken, [IDS["transcribe"]])
        rules = SpeechRules(manifest_of(model), prompt, tf.constant([END + 1]))
        beams = Beams(tf.range(2), zeros, ids, None, None)
        found, _ = rules(logits.reshape(80, -1), beams, tf.constant(position), rules.notes)
        return np.where(found < -1e8, -np.inf, found)

    expected = [by_whispers_rules(x, written, lengths[i]) for i in (0, 1) for x in logits[i]]
    np.testing.assert_array_equal(changed(spoken=[0, 0]), expected)
    if written == [ZERO + 3, IDS["a"], ZERO + 9, ZERO + 9]:  # where more is said, it must go on
        assert np.isinf(changed(spoken=[25, 15])[:, END]).tolist() == [True] * 40 + [False] * 40


def test_an_output_does_not_depend_on_its_batch(model):
    together = model.search(RECORDINGS)
    assert [model.search([each])[0].segments for each in RECORDINGS] == [
        each.segments for each in together
    ]
    assert all(x.start < x.end <= 5 for each in together for x in each.segments)


def assert_like_the_model(exported, model):
    for have, want in zip(exported.search(RECORDINGS), model.search(RECORDINGS), strict=True):
        assert (have.segments, have.language) == (want.segments, want.language)
        assert have.status == want.status
    return model.search(RECORDINGS)


def padded(recordings):
    longest = max(map(len, recordings))
    return np.stack([np.pad(each, (0, longest - len(each))) for each in recordings])


def test_an_onnx_file_needs_only_the_samples(model, tmp_path):
    ks.export_onnx(model, path := tmp_path / "model.onnx")
    results = assert_like_the_model(ks.load(path), model)
    assert {node.domain for node in all_nodes(onnx.load(path).graph)} == {""}
    session = onnxruntime.InferenceSession(path)
    assert [(x.name, x.shape) for x in session.get_inputs()] == [("audio", ["batch", "samples"])]
    names = ["output_text", "segment_times", "status"]
    audio = padded([*RECORDINGS, np.float32([np.nan])])
    text, times, status = session.run(names, {"audio": audio})
    assert [x.decode() for x in from_byte_rows(text)[:-1]] == [
        x.hypotheses[0].text for x in results
    ]
    np.testing.assert_allclose(times[3], [each[:2] for each in results[3].segments], atol=1e-6)
    assert status[-1] == 2
    assert session.run(["status"], {"audio": np.zeros((0, 0), "float32")})[0].shape == (0,)

    with wave.open(str(tmp_path / "talk.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((CLIPS[0] * 2**15).astype("<i2").tobytes())
    changes = {"whisper.onnx": str(path), "talk.mp3": str(tmp_path / "talk.wav")}
    assert run_examples("docs/speech.md", changes)["result"].language == results[0].language


def test_a_saved_model_needs_only_the_samples(model, tmp_path):
    exported = ks.load(ks.export_saved_model(model, tmp_path / "model"))
    results = assert_like_the_model(exported, model)
    found = exported.loaded.signatures["serving_default"](audio=tf.constant(padded(RECORDINGS)))
    assert [x.decode() for x in found["text"].numpy()] == [x.hypotheses[0].text for x in results]
    given = {"source_language": tf.constant("de"), "target_language": tf.constant("")}
    found = exported.loaded.signatures["translate"](audio=tf.constant(CLIPS[0][None]), **given)
    assert found["language"].numpy().tobytes() == b"de"


def test_a_file_with_fixed_options_is_checked_at_its_own_length_limit(model):
    """Whisper's is 446 tokens, for which other files are given a shorter one."""
    own = model._generator()
    manifest = replace(own.manifest, frozen=True, length_rule=LengthRule(0, 446))
    verify_speech(own, SimpleNamespace(manifest=manifest, run=own.run))


@pytest.mark.slow
def test_a_litert_file_is_like_the_model(model, tmp_path):
    ks.export_litert(model, tmp_path / "model.tflite")
    assert_like_the_model(ks.load(tmp_path / "model.tflite"), model)


@pytest.mark.slow
@pytest.mark.parametrize(
    "layout",
    [dict(multilingual=False), dict(timestamps=False), dict(masked=True), {"positions": 600}],
)
def test_other_layouts_export(layout, tmp_path):
    model = tiny_whisper(**layout)
    ks.export_onnx(model, tmp_path / "model.onnx")
    assert_like_the_model(ks.load(tmp_path / "model.onnx"), model)
    ks.export_onnx(model, tmp_path / "int8.onnx", quantize="int8", target="onnxruntime")


def test_the_stored_export_still_transcribes(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "samples/format-3/speech.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    found = ks.load(tmp_path / "speech.onnx").generate(CLIPS)
    assert "\n".join(map(ascii, found)) == (tmp_path / "outputs.txt").read_text()
