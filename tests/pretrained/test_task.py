import json

import pytest

import keras_seq2seq as ks
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.generation import beam_for, task_of, window_of
from keras_seq2seq.pretrained.loading import FAMILIES

TOKENIZER = ks.Tokenizer.train([("a", "b")], source_tokens="char", target_tokens="char")
UNTUNED = {"task_specific_params": {"summarization": {"min_length": 30}}}


@pytest.mark.parametrize(
    ("kind", "name", "config", "tag", "prefix", "task"),
    [
        ("t5", "google-t5/t5-small", UNTUNED, "translation", "", "map"),
        ("t5", "google-t5/t5-small", UNTUNED, "translation", "summarize: ", "summarize"),
        ("t5", "me/t5-xsum", {}, "", "translate English to German: ", "translate"),
        ("bart", "facebook/bart-base", UNTUNED, "", "", "map"),
        ("bart", "cnn/bart-for-consumers", {}, "", "", "map"),
        ("bart", "me/bart-large-samsum", {}, "", "", "summarize"),
        ("bart", "folder", {"min_length": 56}, "", "", "summarize"),
        ("mbart", "folder", {}, "summarization", "", "summarize"),
        ("mbart", "folder", {"min_length": 56}, "", "", "translate"),
        ("pegasus", "folder", {}, "", "", "summarize"),
        ("pegasus", "me/pegasus_paraphrase", {}, "", "", "map"),
    ],
)
def test_the_task_of_a_checkpoint(tmp_path, kind, name, config, tag, prefix, task):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "README.md").write_text(f"---\npipeline_tag: {tag}\n---")
    assert task_of(Checkpoint(str(tmp_path), None), FAMILIES[kind], TOKENIZER, prefix, name) == task


@pytest.mark.parametrize(
    ("config", "longest", "window"),
    [
        ({"n_positions": 256}, 10**30, 256),
        ({"max_position_embeddings": 1024}, 700, 700),
        ({}, 2048, 2048),
        ({}, 1e30, 512),
    ],
)
def test_the_window_of_a_checkpoint(tmp_path, config, longest, window):
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"model_max_length": longest}))
    assert window_of(Checkpoint(str(tmp_path), None)) == window


@pytest.mark.parametrize(
    ("settings", "prefix", "beam"),
    [
        ({}, "to German:", 4),
        ({}, "to Dutch: ", None),
        ({}, "", None),
        ({"num_beams": 2}, "to German: ", None),
    ],
)
def test_a_prefix_brings_its_beam_unless_the_checkpoint_has_one(tmp_path, settings, prefix, beam):
    tasks = {"other": {"num_beams": 9}, "de": {"prefix": "to German: ", "num_beams": 4}}
    (tmp_path / "config.json").write_text(json.dumps({"task_specific_params": tasks} | settings))
    assert beam_for(Checkpoint(str(tmp_path), None), prefix) == beam
