"""Train an encoder-decoder with `model.fit`; ship one file that generates by itself.

Names are imported on first use, so that what needs no TensorFlow does not wait for it.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

from keras_seq2seq.errors import explaining_missing as _explaining_missing
from keras_seq2seq.version import __version__ as __version__

_MODULES = {
    "Decoder": "models.contracts",
    "DecoderState": "search.contract",
    "Encoder": "models.contracts",
    "LogMel": "layers.audio",
    "OnnxGenerator": "runtime.engines.onnx",
    "ParallelDecoder": "models.decoders.parallel",
    "RecurrentDecoder": "models.decoders.recurrent",
    "RecurrentEncoder": "models.encoders.recurrent",
    "Run": "training.run",
    "SSRUDecoder": "models.decoders.ssru",
    "Seq2Seq": "models.seq2seq",
    "TokenAndPositionEmbedding": "layers.embeddings",
    "Tokenizer": "text.tokenizer",
    "TransformerDecoder": "models.decoders.transformer",
    "TransformerDecoderBlock": "layers.transformer_decoder_block",
    "TransformerEncoder": "models.encoders.transformer",
    "TransformerEncoderBlock": "layers.transformer_encoder_block",
    "WarmupSchedule": "objectives.optimizers",
    "compare": "evaluation.functions",
    "distill": "training.distillation.distill",
    "ensemble": "models.ensembling",
    "evaluate": "evaluation.functions",
    "export_litert": "exporting.functions",
    "export_onnx": "exporting.functions",
    "export_saved_model": "exporting.functions",
    "from_pretrained": "pretrained.loading",
    "load": "runtime.loading",
    "load_model": "models.loading",
    "make_dataset": "data.dataset",
    "plot_attention": "plotting",
    "read_pairs": "corpus.pairs",
    "stream_dataset": "data.streaming",
    "train": "training.train",
    "transcribe": "transcription.transcribing",
    "translate_file": "documents.translating",
}
__all__ = list(_MODULES)
if not importlib.util.find_spec("tensorflow"):  # or `import *` and `help` would fail
    __all__.remove("stream_dataset")

if TYPE_CHECKING:
    from keras_seq2seq.corpus.pairs import read_pairs as read_pairs
    from keras_seq2seq.data.dataset import make_dataset as make_dataset
    from keras_seq2seq.data.streaming import stream_dataset as stream_dataset
    from keras_seq2seq.documents.translating import translate_file as translate_file
    from keras_seq2seq.evaluation.functions import compare as compare
    from keras_seq2seq.evaluation.functions import evaluate as evaluate
    from keras_seq2seq.exporting.functions import export_litert as export_litert
    from keras_seq2seq.exporting.functions import export_onnx as export_onnx
    from keras_seq2seq.exporting.functions import export_saved_model as export_saved_model
    from keras_seq2seq.layers.audio import LogMel as LogMel
    from keras_seq2seq.layers.embeddings import (
        TokenAndPositionEmbedding as TokenAndPositionEmbedding,
    )
    from keras_seq2seq.layers.transformer_decoder_block import (
        TransformerDecoderBlock as TransformerDecoderBlock,
    )
    from keras_seq2seq.layers.transformer_encoder_block import (
        TransformerEncoderBlock as TransformerEncoderBlock,
    )
    from keras_seq2seq.models.contracts import Decoder as Decoder
    from keras_seq2seq.models.contracts import Encoder as Encoder
    from keras_seq2seq.models.decoders.parallel import ParallelDecoder as ParallelDecoder
    from keras_seq2seq.models.decoders.recurrent import RecurrentDecoder as RecurrentDecoder
    from keras_seq2seq.models.decoders.ssru import SSRUDecoder as SSRUDecoder
    from keras_seq2seq.models.decoders.transformer import TransformerDecoder as TransformerDecoder
    from keras_seq2seq.models.encoders.recurrent import RecurrentEncoder as RecurrentEncoder
    from keras_seq2seq.models.encoders.transformer import TransformerEncoder as TransformerEncoder
    from keras_seq2seq.models.ensembling import ensemble as ensemble
    from keras_seq2seq.models.loading import load_model as load_model
    from keras_seq2seq.models.seq2seq import Seq2Seq as Seq2Seq
    from keras_seq2seq.objectives.optimizers import WarmupSchedule as WarmupSchedule
    from keras_seq2seq.plotting import plot_attention as plot_attention
    from keras_seq2seq.pretrained.loading import from_pretrained as from_pretrained
    from keras_seq2seq.runtime.engines.onnx import OnnxGenerator as OnnxGenerator
    from keras_seq2seq.runtime.loading import load as load
    from keras_seq2seq.search.contract import DecoderState as DecoderState
    from keras_seq2seq.text.tokenizer import Tokenizer as Tokenizer
    from keras_seq2seq.training.distillation.distill import distill as distill
    from keras_seq2seq.training.run import Run as Run
    from keras_seq2seq.training.train import train as train
    from keras_seq2seq.transcription.transcribing import transcribe as transcribe


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _explaining_missing(name):
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *(name for name in globals() if name.startswith("__"))])
