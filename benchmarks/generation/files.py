"""Makes each system's file for a model, once. A file that is already in the folder is used."""

import functools
import subprocess
from pathlib import Path

import numpy as np

import keras_seq2seq as ks

T5 = "google-t5/t5-small"
T5_PREFIX = "translate English to German: "
REFERENCE_PYTHON = Path(__file__).parents[2] / ".venv-reference/bin/python"
_POSITIONS = 1024


class Files:
    def __init__(self, model, folder):
        self.name, self.folder = str(model), Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    @functools.cached_property
    def model(self):
        return ks.from_pretrained(self.name, prefix=T5_PREFIX)

    def path(self, system, precision):
        if system == "transformers":
            return self.name
        path = self.folder / f"{system}-{precision}"
        if not path.exists():
            getattr(self, f"_{system}")(path, precision)
        return path

    def megabytes(self, system, precision):
        path = self.path(system, precision)
        if system == "transformers":
            from huggingface_hub import hf_hub_download

            path = Path(hf_hub_download(path, "model.safetensors"))
        return sum(each.stat().st_size for each in (path, *path.rglob("*"))) / 1e6

    def _onnx(self, path, precision):
        ks.export_onnx(self.model, path, quantize="int8" if precision == "int8" else None)

    def _saved_model(self, path, precision):
        ks.export_saved_model(self.model, path)

    def _ctranslate2(self, path, precision):
        self.model.tokenizer.save(self.folder / "tokenizer.json")
        source = self.name
        if source != T5:
            source = self.folder / "weights.npz"
            np.savez(source, **table_weights(self.model), **self._other_weights())
        script = Path(__file__).with_name("to_ctranslate2.py")
        subprocess.run([REFERENCE_PYTHON, script, source, path, precision], check=True)


class TinyFiles(Files):
    """`tiny` after three epochs of Multi30k, without the local positions that CTranslate2 lacks."""

    def __init__(self, data, folder):
        super().__init__("tiny", folder)
        self._data = data

    @functools.cached_property
    def model(self):
        import keras

        from keras_seq2seq.training.recipe import Recipe, train

        keras.utils.set_random_seed(0)
        pairs = ks.read_pairs(self._data / "train.en", self._data / "train.de")
        halves = (x(positions="sinusoidal") for x in (ks.TransformerEncoder, ks.TransformerDecoder))
        model = ks.Seq2Seq(*halves, ks.Tokenizer.train(pairs))
        train(
            model, ks.Run(self.folder / "run", model, pairs, learn_copying=True), Recipe(epochs=3)
        )
        return model

    def _other_weights(self):
        return preset_weights(self.model)


class LargeFiles(Files):
    """NLLB-600M's sizes, with random weights and no tokenizer.

    The table's singular values fall steeply, which is the best case for a preview.
    """

    def __init__(self, folder):
        super().__init__("large", folder)

    @functools.cached_property
    def model(self):
        sizes = dict(num_layers=12, hidden_dim=1024, num_heads=16, intermediate_dim=4096)
        halves = (
            x(**sizes, positions="sinusoidal")
            for x in (ks.TransformerEncoder, ks.TransformerDecoder)
        )
        model = ks.Seq2Seq(*halves, vocab_size=256_206)
        table, random = model.target_embedding.table, np.random.default_rng(0)
        falling = 0.5 * np.arange(1, 1025, dtype="float32") ** -0.2 * 0.99 ** np.arange(1024)
        table.assign(random.standard_normal(table.shape, "float32") * falling.astype("float32"))
        return model


class TrimmedFiles(Files):
    """Those of t5-small, with only the tokens that `pairs` need."""

    def __init__(self, pairs, folder):
        super().__init__("trimmed", folder)
        self._pairs = pairs

    @functools.cached_property
    def model(self):
        return ks.from_pretrained(T5, prefix=T5_PREFIX).trimmed(self._pairs)

    def _other_weights(self):
        return {"checkpoint": T5}


def table_weights(model):
    ids = [model.tokenizer.bos_id, model.tokenizer.eos_id]
    return {"start_and_end": ids, "table": model.target_embedding.table.numpy()}


def preset_weights(model):
    decoder = model.decoder
    weights = {
        "sizes": [len(decoder.blocks), decoder.blocks[0].num_heads],
        "positions": decoder.positions(np.zeros((1, _POSITIONS, decoder.hidden_dim), "float32"))[0],
    }
    for half in ("encoder", "decoder"):
        weights |= _named_weights(getattr(model, half), half)
    return weights


def _named_weights(layer, path):
    found = {f"{path}/{each.name}": each.numpy() for each in layer._trainable_variables}
    for child in layer._layers:
        found |= _named_weights(child, f"{path}/{child.name}")
    return found
