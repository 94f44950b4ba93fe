from contextlib import contextmanager

import keras
import numpy as np
import pytest

from keras_seq2seq.backend.keras_layers import ModelHooks, check_compiled

ONES = np.ones((1, 2), "float32")


class Hooked(ModelHooks, keras.Model):
    def __init__(self, width=2):  # Keras 3.13 would take no arguments for a plain model's
        a, b = (keras.Input((width,), name=name) for name in "ab")
        first, second = (keras.layers.Dense(2, name=name) for name in ("first", "second"))
        super().__init__(inputs=[a, b], outputs=second(first(a) + b))
        self.seen = []

    def _check_inputs(self, inputs, keras_check):
        self.seen.append("check")
        keras_check(inputs)

    @contextmanager
    def _while_cloned(self):
        self.seen.append("clone")
        yield


def test_each_call_and_no_more_than_that_is_checked():
    model = Hooked()
    model([ONES, ONES])
    assert model.seen == ["check"], "Keras's Layer._assert_input_compatibility has changed"
    with pytest.raises(ValueError, match="expected shape"):
        model([ONES, np.ones((1, 3))])


def test_clone_model_is_told_from_a_call():
    model = Hooked()
    keras.models.clone_model(model)
    assert model.seen == ["clone"], "Keras's Function._run_through_graph has changed"


def test_the_order_of_layers_decides_that_of_weights():
    model, late = Hooked(), keras.layers.Dense(1, name="late")
    late.build((None, 1))
    model._order_layers([model.get_layer("second")], late)
    owners = [weight.path.split("/")[-2] for weight in model.weights[::2]]
    assert owners == ["second", "first", "late"], "Keras's Layer._layers has changed"


def test_inputs_by_name_come_in_the_models_order():
    given = Hooked()._inputs_as_list({"b": 2 * ONES, "a": ONES})
    firsts = [float(each[0, 0]) for each in given]
    assert firsts == [1, 2], "Keras's Functional._standardize_inputs has changed"


def test_keras_says_that_a_model_is_not_compiled():
    model = Hooked()
    with pytest.raises(ValueError, match=r"compile\(\)"):
        check_compiled(model, "fit")
    model.compile()
    check_compiled(model, "fit")
