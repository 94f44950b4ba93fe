"""What a `.keras` file holds of a model, and Keras's methods that write and read one."""

import json
import zipfile
from pathlib import Path
from typing import Any, Self

import keras

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.backend.keras_optimizers import for_any_backend
from keras_seq2seq.errors import InputError, check_format_version, notify
from keras_seq2seq.layers.recurrent import without_cudnn
from keras_seq2seq.models import lora
from keras_seq2seq.models.copying import quantize_like, quantized_layers
from keras_seq2seq.models.interface import network_of, settings_of
from keras_seq2seq.runtime.options import SearchOptions
from keras_seq2seq.runtime.provenance import Provenance
from keras_seq2seq.runtime.upgrade import upgraded_config
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import describe_tokenizer, tokenizer_from_description

FORMAT_VERSION = 4
_PLAIN_SETTINGS = ("fine_tuning_rate", "folds_capitals", "window", "needs_language")
_NO_ARGUMENTS = (
    *("format_version", "frozen_weights", "quantized_layers", *_PLAIN_SETTINGS),
    *("term_style", "search_defaults", "set_by_user", "provenance"),
)


def check_suffix(path: PathLike) -> None:
    if Path(path).suffix != ".keras":
        raise InputError(f"A Seq2Seq is saved as a .keras file; got {path}.")


def options_set_by_user(path: PathLike) -> dict[str, Any]:
    """Those in a `.keras` file that training leaves alone. It builds no model."""
    with zipfile.ZipFile(path) as file:
        config = json.loads(file.read("config.json"))["config"]
    defaults = json.loads(config["search_defaults"])
    return {name: defaults[name] for name in config.get("set_by_user", ())}


class Saving(keras.Model):
    """A base of `Seq2Seq`."""

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Keras's `save`, made atomic: a failure leaves the previous file whole."""
        check_suffix(filepath)
        if "://" in str(filepath) or not overwrite and Path(filepath).exists():
            super().save(filepath, overwrite, **kwargs)  # Keras uploads it, or asks first
            return
        with atomic_path(filepath) as draft:
            super().save(draft, **kwargs)

    def load_weights(self, *args: Any, **kwargs: Any) -> None:
        """Keras's `load_weights`, after which LoRA goes on learning."""
        super().load_weights(*args, **kwargs)
        lora.restart(self)

    def export(self, *args: Any, **kwargs: Any) -> None:
        """Keras's `export`, which writes only the map from (source, target) to logits."""
        notify(
            "model.export writes a model that gives logits for a known target and cannot generate. "
            "For one that can, use export_saved_model(model, path) or export_onnx(model, path)."
        )
        with without_cudnn(self):
            super().export(*args, **kwargs)

    def quantize(self, *args: Any, **kwargs: Any) -> Any:
        """Keras's `quantize`. For a small, fast export see `export_onnx(quantize="int8")`."""
        try:
            report = super().quantize(*args, **kwargs)
        finally:
            network_of(self).traced_search = None
        if config := self.get_compile_config():  # the optimizer's state is for the old weights
            self.compile_from_config(config)
        return report

    def get_config(self) -> dict[str, Any]:
        settings = settings_of(self)
        frozen = [i for i, weight in enumerate(self.weights) if not weight.trainable]
        return {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "decoder": keras.saving.serialize_keras_object(self.decoder),
            **settings.arguments,
            "frozen_weights": [] if lora.is_enabled(self) else frozen,
            "quantized_layers": quantized_layers(self),
            **{name: getattr(settings, name) for name in _PLAIN_SETTINGS},
            "term_style": str(settings.term_style),
            "search_defaults": json.dumps(settings.search_defaults.describe()),
            "set_by_user": sorted(settings.set_by_user),
            "provenance": json.dumps(settings.provenance.describe()),
            "tokenizer": self.tokenizer and describe_tokenizer(self.tokenizer),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        check_format_version("The model", config.get("format_version"), FORMAT_VERSION)
        tokenizer = config["tokenizer"] and tokenizer_from_description(config["tokenizer"])
        if config["format_version"] < FORMAT_VERSION:
            config = upgraded_config(config, tokenizer)
        arguments = {name: value for name, value in config.items() if name not in _NO_ARGUMENTS}
        for stack in ("encoder", "decoder"):
            arguments[stack] = keras.saving.deserialize_keras_object(config[stack], custom_objects)
        model = cls(**arguments | {"tokenizer": tokenizer})
        quantize_like(model, config["quantized_layers"])

        settings = settings_of(model)
        vars(settings).update({name: config[name] for name in _PLAIN_SETTINGS})
        settings.term_style = TermStyle(config["term_style"])
        defaults = json.loads(config["search_defaults"]) | network_of(model).decoding.fixed_options
        settings.search_defaults = SearchOptions.from_description(defaults)
        settings.set_by_user = frozenset(config["set_by_user"])
        provenance = json.loads(config["provenance"])
        settings.provenance = Provenance.from_description(provenance, "The model")
        weights = model.weights
        for i in config["frozen_weights"]:  # the optimizer has state for the others only
            weights[i].trainable = False
        return model

    def get_compile_config(self) -> dict[str, Any]:
        if lora.is_enabled(self):  # its optimizer does not fit the merged weights that are saved
            return {}
        config = super().get_compile_config()
        if isinstance(getattr(self, "optimizer", None), keras.optimizers.LossScaleOptimizer):
            config["optimizer"] = keras.saving.serialize_keras_object(self.optimizer)
        return for_any_backend(config)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Without this, Keras skips the optimizer of a model that overrides `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)
