"""Whisper's layouts, as small random models that Transformers saves, and whisper-tiny itself."""

import json

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.errors import InputError
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.text.speech import SpeechTokens
from tests.speech_models import MERGES, tone, whisper_tokens

TINY = "openai/whisper-tiny"
TOKENS = whisper_tokens()
END, START = TOKENS.index("<|endoftext|>"), TOKENS.index("<|startoftranscript|>")
CONFIG = {
    **dict(vocab_size=len(TOKENS), d_model=16, max_source_positions=100, max_target_positions=32),
    **dict(pad_token_id=END, bos_token_id=END, eos_token_id=END, decoder_start_token_id=START),
    **dict(encoder_layers=2, encoder_attention_heads=2, encoder_ffn_dim=24),
    **dict(decoder_layers=2, decoder_attention_heads=4, decoder_ffn_dim=20),
    "forced_decoder_ids": [[1, START + 1]],  # English, as in OpenAI's files
}
SETTINGS = {"suppress_tokens": [1, 2], "begin_suppress_tokens": [END], "max_length": 32}
LAYOUTS = {
    "multilingual": ({}, {"forced_decoder_ids": [[1, None]]}),
    "english": ({}, {"is_multilingual": False}),
    "turbo": ({"num_mel_bins": 128, "decoder_layers": 1}, {}, "float16"),
    "tuned": ({"tie_word_embeddings": False}, {"language": "german", "task": "translate"}),
}
# Far below a pure tone, two float32 transforms differ by their rounding. So these have more noise.
CLIPS = [tone(440, 2) + 9 * tone(0, 2), tone(0, 0.31) / 10, np.zeros(800, np.float32)]


@pytest.fixture(scope="module")
def saved(ask_transformers, tmp_path_factory):
    clips = tmp_path_factory.mktemp("clips") / "clips.npz"
    np.savez(clips, *CLIPS)
    jobs = [dict(checkpoint=TINY, clips=str(clips), ids=[50258, 7, 8], out="tiny.npz")]
    for name, (config, settings, *dtype) in LAYOUTS.items():
        make = dict(
            zip(
                ["config", "generation", "dtype"],
                [CONFIG | config, SETTINGS | settings, *dtype],
                strict=False,
            )
        )
        jobs.append(
            jobs[0] | dict(checkpoint=name, ids=[START, 7, 8], out=f"{name}.npz", make=make)
        )
    folder = ask_transformers("reference_speech.py", jobs)
    ids = {token: i for i, token in enumerate(TOKENS)}
    for name in LAYOUTS:  # as the first files were: no tokenizer.json, and no timestamps
        added = {x: i for x, i in ids.items() if i >= END and not x[2].isdigit()}
        (folder / name / "vocab.json").write_text(json.dumps({x: ids[x] for x in TOKENS[:END]}))
        (folder / name / "added_tokens.json").write_text(json.dumps(added))
        (folder / name / "merges.txt").write_text("\n".join(map(" ".join, MERGES)), "utf-8")
    return folder


def assert_agrees(model, expected):
    sources = manifest_of(model).sources
    clips = [sources.prepare(each, None) for each in CLIPS]
    frames, lengths = sources.batch(clips, len(clips), sources.positions)
    features = ks.LogMel(sources.mels)(frames.reshape(len(clips), -1))
    np.testing.assert_allclose(features, expected["features"], atol=1e-4)
    logits = model([frames[:, : lengths.max()], lengths, np.array([[7, 8, 9]] * len(clips))])
    scale = np.abs(expected["logits"]).max()
    np.testing.assert_allclose(logits, expected["logits"], atol=1e-4 * scale)


@pytest.mark.parametrize(
    ("name", "language", "told", "can_translate", "translates"),
    [
        ("multilingual", None, True, True, False),
        ("english", "en", False, False, False),
        ("turbo", None, True, False, False),
        ("tuned", "de", True, True, True),
    ],
)
def test_a_layout_agrees_with_transformers(saved, name, language, told, can_translate, translates):
    model = ks.from_pretrained(saved / name)
    assert_agrees(model, np.load(saved / f"{name}.npz"))
    speech, defaults = SpeechTokens.of(model.tokenizer), manifest_of(model).defaults
    assert (speech.language, bool(speech.languages)) == (language, told)
    assert (speech.translate is not None, speech.translates) == (can_translate, translates)
    assert speech.first_timestamp == TOKENS.index("<|0.00|>")
    assert (defaults.task, defaults.beam_size, defaults.max_length) == ("transcribe", 5, 0)
    assert defaults.suppress_tokens == (1, 2)


def test_turbo_refuses_to_translate(saved):
    with pytest.raises(InputError, match="cannot translate"):
        ks.from_pretrained(saved / "turbo", target_language="en")


def test_whisper_tiny_agrees_with_transformers(saved):
    model = ks.from_pretrained(TINY, source_language="de-AT")
    assert_agrees(model, np.load(saved / "tiny.npz"))
    assert len(SpeechTokens.of(model.tokenizer).languages) == 99
    assert model.tokenizer.encode(" Hi there", "target") == [50261, 50359, 50363, 2421, 456, 50257]
    assert model.tokenizer.decode([50364, 2421, *range(50256, 51865)]) == " Hi"
