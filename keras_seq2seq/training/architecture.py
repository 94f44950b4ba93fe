"""What a run records of its model, so that it goes on with the same one."""

from typing import Any

from keras_seq2seq.errors import notify
from keras_seq2seq.layers.positions import LocalPositions
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.training.folder import RunFolder

_HALVES = ("encoder", "decoder")
_FIRST_WITH_LOCAL_PRESETS = 4  # of a run folder's formats


def require_architecture(folder: RunFolder, model: Seq2Seq) -> None:
    """A preset gives up its local positions for a run that began when presets had none."""
    described, unbiased = _described(model), {}
    for half in _HALVES if folder.format_version < _FIRST_WITH_LOCAL_PRESETS else ():
        key, positions = f"{half}.positions", getattr(getattr(model, half), "positions", None)
        was = folder.begun_with("architecture", key)
        if was == "sinusoidal" and isinstance(positions, LocalPositions):
            described[key], unbiased[half] = was, positions
    folder.require_architecture(described)  # first, so that a refused model stays as it was
    for half, positions in unbiased.items():
        notify(f"The run's {half} began with sinusoidal positions, and keeps them.")
        positions.drop_bias()


def _described(model: Seq2Seq) -> dict[str, Any]:
    """The arguments that decide what the weights mean. A checkpoint adds their shapes."""
    outer = ("tie_embeddings", "scale_embeddings", "logit_scale", "share_bos_eos")
    described = {name: settings_of(model).arguments[name] for name in outer}
    for name in _HALVES:
        half = getattr(model, name)
        described[name] = type(half).__name__
        for key, value in half.get_config().items():
            plain = isinstance(value, str | int | float | None)
            if plain and key not in ("name", "dtype", "trainable"):
                described[f"{name}.{key}"] = value
    return described
