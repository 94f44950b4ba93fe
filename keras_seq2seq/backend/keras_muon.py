"""Muon (Jordan et al., 2024), which moves a matrix equally far in each direction of its momentum.

Keras's own takes one matrix at a time, in five rounds. This one takes all of a shape at once, in
three, so that it adds little to a step and to compiling.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_seq2seq.backend.keras_optimizers import LeanAdam
from keras_seq2seq.tensors import Tensor

_MOMENTUM = 0.95
_UPDATE_RMS = 0.3  # about Adam's, so that one learning rate serves both
# Of s, s³ and s⁵. Each is the closest to 1 on the range that the one before leaves (the method of
# Amsel et al., 2025). Together they take any singular value from 0.01 to 1 to within 0.3 of 1.
_ROUNDS = ((8.017, -22.941, 16.611), (3.612, -2.652, 0.512), (2.661, -1.945, 0.436))


class LeanMuon(LeanAdam):
    """Muon for the kernels of `Dense` layers, and Adam for the rest. Only matrices decay.

    A kernel has no use for Adam's second moment, so that slot holds its Nesterov momentum.
    """

    def build(self, variables: Sequence[keras.Variable]) -> None:
        self._kernels = {i for i, x in enumerate(variables) if x.name == "kernel" and x.ndim == 2}
        super().build(variables)

    def update_step(self, gradient: Tensor, variable: keras.Variable, step_size: Tensor) -> None:
        """It gets the sum of all replicas' gradients, which `_backend_update_step` does not."""
        index = self._get_variable_index(variable)
        if index in self._kernels:
            mean = self._momentums[index]
            self.assign_add(mean, ops.subtract(gradient, mean) * (1 - _MOMENTUM))
            self.assign(self._velocities[index], gradient * (1 - _MOMENTUM) + mean * _MOMENTUM)
        else:
            super().update_step(gradient, variable, step_size)

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Tensor) -> None:
        super()._backend_update_step(grads, variables, learning_rate)
        by_shape = defaultdict(list)
        for variable in variables:
            if (index := self._get_variable_index(variable)) in self._kernels:
                by_shape[tuple(variable.shape)].append((variable, self._velocities[index].value))
        for shape, group in by_shape.items():
            kernels, momenta = zip(*group, strict=True)
            size = learning_rate * _UPDATE_RMS * max(shape) ** 0.5
            steps = ops.unstack(orthogonalized(ops.stack(momenta)) * size)
            for kernel, step in zip(kernels, steps, strict=True):
                self.assign_sub(kernel, step)

    def _apply_weight_decay(self, variables: Sequence[keras.Variable]) -> None:
        share = self.learning_rate * (self.weight_decay or 0.0)
        for matrix in (each for each in variables if each.ndim == 2):
            self.assign_sub(matrix, matrix * share)


def orthogonalized(matrices: Tensor) -> Tensor:
    """[count, rows, columns], with singular values near 1 (the Newton–Schulz iteration)."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = ops.swapaxes(matrices, 1, 2) if tall else matrices
    x = x * ops.rsqrt(_squared_norm(x))
    for number, (a, b, c) in enumerate(_ROUNDS):
        gram = ops.matmul(x, ops.swapaxes(x, 1, 2))
        if not number:  # its norm is a closer bound on the largest singular value
            scale = ops.rsqrt(_squared_norm(gram))
            x, gram = x * ops.sqrt(scale), gram * scale
        x = a * x + ops.matmul(b * gram + c * ops.matmul(gram, gram), x)
    return ops.swapaxes(x, 1, 2) if tall else x


def _squared_norm(matrices: Tensor) -> Tensor:
    return ops.sum(ops.square(matrices), axis=(1, 2), keepdims=True) + 1e-30
