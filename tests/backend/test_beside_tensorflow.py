"""Generating and exporting from JAX and PyTorch, which a child process does."""

import json
import signal

import numpy as np
import pytest

import keras_seq2seq as ks
from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.backend.tensorflow_process import TensorFlowProcess
from keras_seq2seq.errors import InputError, Notice, notify
from tests.backend.environments import OTHER_BACKENDS, beside_tensorflow, output_of
from tests.helpers import log_softmax

pytestmark = pytest.mark.tensorflow

# A script without a guard for `__main__`, whose decoder no other process can import.
SCRIPT = """
import json, keras, numpy as np, keras_seq2seq as ks
from tests.helpers import make_half, shake

class Bigram(ks.Decoder):
    def call(self, inputs, memory, memory_mask=None, training=None):
        return inputs + memory[:, :1]
    def initial_state(self, memory, memory_mask):
        return ks.DecoderState(per_hypothesis=[], per_source=memory[:, 0])
    def step(self, inputs, position, state):
        return inputs + self.for_each_hypothesis(state.per_source, inputs), []

model = ks.Seq2Seq(make_half("Encoder", "transformer", 8), Bigram(8), vocab_size=9)
model.enable_lora(2)
found = []
for _ in range(2):
    best = shake(model).search([[3, 4]], min_length=3, max_length=3)[0].hypotheses[0]
    logits = keras.ops.convert_to_numpy(model([np.array([[3, 4]]), np.array([best.ids])]))
    found.append([best.ids, best.token_scores, logits[0].tolist()])
ks.export_onnx(model, sys.argv[1], text=False, min_length=3, max_length=3)
try:
    ks.export_onnx(model, "model.keras")
except ValueError as error:
    print(json.dumps([keras.backend.backend(), found, str(error)]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", OTHER_BACKENDS)
def test_a_model_generates_with_its_present_weights_and_exports(backend, tmp_path):
    printed = output_of(beside_tensorflow(backend, SCRIPT, tmp_path / "model.onnx"))
    used, found, refusal = json.loads(printed)
    assert used == backend and "End it in .onnx" in refusal
    assert found[0][1] != found[1][1]
    for ids, scores, logits in found:
        np.testing.assert_allclose(scores, log_softmax(logits)[range(3), ids], atol=1e-4)
    assert ks.OnnxGenerator(tmp_path / "model.onnx").generate([[3, 4]]) == [ids]


def test_the_child_keeps_its_state_and_hands_on_warnings_errors_and_its_end():
    def count(state, step):
        print("this is no reply")
        state["count"] = state.get("count", 0) + step
        notify("counted")
        if state["count"] > 5:
            raise InputError("too many")
        return state["count"]

    process = TensorFlowProcess()
    with pytest.warns(Notice, match="counted"):
        assert [process.call(count, 2), process.call(count, 3)] == [2, 5]
    with pytest.warns(Notice), pytest.raises(InputError, match="too many"):
        process.call(count, 1)
    with pytest.raises(ChildProcessError, match="ended with status 7"):
        process.call(lambda _: __import__("os")._exit(7))
    assert not process.is_alive


@pytest.mark.slow
def test_the_child_ends_at_once_unless_it_has_files_to_clean_up(tmp_path):
    def interrupted_writing(_):
        with atomic_path(tmp_path / "model.onnx") as path:
            path.write_text("half")
            signal.raise_signal(signal.SIGTERM)

    process = TensorFlowProcess()
    # A handler in Python would have to wait for the whole search, which is one op.
    assert process.call(lambda _: signal.getsignal(signal.SIGTERM)) == signal.SIG_DFL
    process.clean_up_at_the_end()
    with pytest.raises(ChildProcessError, match="status 0"):
        process.call(interrupted_writing)
    assert not list(tmp_path.iterdir())
