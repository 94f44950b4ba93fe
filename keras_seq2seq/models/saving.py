"""What a `.keras` file holds of a model, and Keras's methods that write and read one."""

import json
from pathlib import Path
from typing import Any, Self

import keras

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.backend.keras_optimizers import for_any_backend
from keras_seq2seq.errors import InputError, check_format_version, notify
from keras_seq2seq.layers.cudnn import without_cudnn
from keras_seq2seq.models import lora, quantized
from keras_seq2seq.models.interface import network_of, settings_of
from keras_seq2seq.runtime.options import SearchOptions
from keras_seq2seq.runtime.provenance import Provenance
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import describe_tokenizer, tokenizer_from_description

FORMAT_VERSION = 3


def check_suffix(path: PathLike) -> None:
    if Path(path).suffix != ".keras":
        raise InputError(f"A Seq2Seq is saved as a .keras file; got {path}.")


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
            "quantized_layers": quantized.describe(self),
            "fine_tuning_rate": settings.fine_tuning_rate,
            "term_style": str(settings.term_style),
            "folds_capitals": settings.folds_capitals,
            "search_defaults": json.dumps(settings.search_defaults.describe()),
            "provenance": json.dumps(settings.provenance.describe()),
            "tokenizer": self.tokenizer and describe_tokenizer(self.tokenizer),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        check_format_version("The model", config.pop("format_version", None), FORMAT_VERSION)
        for half in ("encoder", "decoder"):
            config[half] = keras.saving.deserialize_keras_object(config[half], custom_objects)
        tokenizer, frozen = config.pop("tokenizer"), config.pop("frozen_weights")
        rate, defaults = config.pop("fine_tuning_rate"), json.loads(config.pop("search_defaults"))
        # Format 1 has no style. Of its models, only the pretrained ones copy.
        style = config.pop("term_style", TermStyle.REPLACED if rate else TermStyle.FORCED)
        folds_capitals = config.pop("folds_capitals", False)
        quantized_layers = config.pop("quantized_layers", {})
        provenance = json.loads(config.pop("provenance", "null"))
        model = cls(tokenizer=tokenizer and tokenizer_from_description(tokenizer), **config)
        quantized.restore(model, quantized_layers)
        settings = settings_of(model)
        settings.fine_tuning_rate, settings.term_style = rate, TermStyle(style)
        settings.folds_capitals = folds_capitals
        settings.search_defaults = SearchOptions.from_description(defaults, model.tokenizer)
        settings.provenance = Provenance.from_description(provenance, "The model")
        weights = model.weights
        for i in frozen:  # the optimizer has state for the others only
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
