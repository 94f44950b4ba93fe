import keras
import numpy as np
import pytest

from keras_seq2seq.backend.keras_muon import LeanMuon, orthogonalized


@pytest.mark.parametrize("shape", [(8, 8), (6, 20), (20, 6)])
@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e6])
def test_singular_vectors_stay_and_the_values_come_near_1(shape, scale):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=(3, *shape)), False)
    matrices = left * (scale * np.geomspace(1, 0.02, min(shape))) @ right
    found = np.array(orthogonalized(keras.ops.array(matrices, "float32")))
    in_their_basis = left.mT @ found @ right.mT
    values = np.einsum("nii->ni", in_their_basis)
    np.testing.assert_allclose(in_their_basis, values[..., None] * np.eye(min(shape)), atol=0.01)
    np.testing.assert_allclose(values, 1, atol=0.3)


def test_a_matrix_without_a_gradient_does_not_move():
    assert not np.array(orthogonalized(keras.ops.zeros((1, 4, 4)))).any()


@pytest.mark.parametrize("accumulate", [None, 2])
def test_kernels_follow_nesterov_momentum_and_the_rest_follow_adam(accumulate):
    random, shapes = np.random.default_rng(0), {"kernel": (4, 9), "table": (5, 4), "bias": (9,)}
    names = [*shapes, "kernel"]
    start = [random.normal(size=shapes[name]).astype("float32") for name in names]
    ours, adams = (
        [keras.Variable(x, name=n) for x, n in zip(start, names, strict=True)] for _ in "ab"
    )
    muon = LeanMuon(0.1, weight_decay=0.5, gradient_accumulation_steps=accumulate)
    adam = keras.optimizers.AdamW(0.1, weight_decay=0.5)
    adam.exclude_from_weight_decay(var_names=["bias"])
    kernels, momenta = np.stack(start[::3]), 0
    for _ in range(3):
        gradients = [random.normal(size=each.shape).astype("float32") for each in start]
        for optimizer, variables in [(adam, adams), *[(muon, ours)] * (accumulate or 1)]:
            optimizer.apply(list(map(keras.ops.array, gradients)), variables)
        momenta = 0.95 * momenta + np.stack(gradients[::3])
        nesterov = keras.ops.array(np.stack(gradients[::3]) + 0.95 * momenta)
        kernels = kernels * 0.95 - 0.1 * 0.3 * 3 * np.array(orthogonalized(nesterov))
    expected = [kernels[0], adams[1].numpy(), adams[2].numpy(), kernels[1]]
    for variable, value in zip(ours, expected, strict=True):
        np.testing.assert_allclose(variable.numpy(), value, atol=1e-4, err_msg=variable.name)
