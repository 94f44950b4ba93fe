"""`train` on short strings, where it makes an ensemble by itself."""

import json

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.models import presets
from keras_seq2seq.models.fit_defaults import default_batch_tokens
from keras_seq2seq.training import recipe
from tests.data.test_short_strings import SPELLINGS
from tests.helpers import log_softmax, small_transformer


def test_members_differ_in_their_seeds_and_go_on_without_the_options(tmp_path, monkeypatch, capsys):
    begun = []

    def begin(model, run, plan, _):
        begun.append((model, run, plan))
        if len(begun) == 2:
            raise KeyboardInterrupt
        model.compile()
        if not (checkpoints := run.callback._checkpoints).folder.started:
            checkpoints.start()
            model.save(checkpoints.folder.model)

    monkeypatch.setattr(recipe, "train", begin)
    monkeypatch.setitem(presets.RECURRENT_SIZES, "micro", dict(num_layers=1, hidden_dim=4))
    with pytest.raises(KeyboardInterrupt):
        ks.train(SPELLINGS, tmp_path, members=2, dropout=0.2, lowercase=True)
    assert "so the run has --source-tokens char --target-tokens word" in capsys.readouterr().err

    model = ks.train(SPELLINGS, tmp_path)
    records = [json.loads((tmp_path / f"member-{i}/run.json").read_text()) for i in (1, 2)]
    assert records[0].pop("seed") != records[1].pop("seed") and records[0] == records[1]
    assert (records[1]["decoder.dropout"], records[1]["lowercase"]) == (0.2, True)
    assert records[1]["decoder.attention"] == "forward"
    assert all(plan.last_step(100) == 2500 and not x.callback.validation for _, x, plan in begun)

    ids = [np.array([[4, 5, 2]])] * 2
    mean = np.mean([_probabilities(member(ids)) for member, *_ in begun[2:]], axis=0)
    for joined in model, ks.load_model(tmp_path):
        np.testing.assert_allclose(_probabilities(joined(ids)), mean, atol=1e-5)
    with pytest.raises(ValueError, match="members was 2 and is now 3"):
        ks.train(SPELLINGS, tmp_path, members=3)


def _probabilities(logits):
    return np.exp(log_softmax(logits))


def test_fit_takes_small_batches_of_few_words():
    tokenizer = ks.Tokenizer.train(SPELLINGS, source_tokens="char", target_tokens="word")
    assert default_batch_tokens(small_transformer(tokenizer=tokenizer), SPELLINGS) < 300
