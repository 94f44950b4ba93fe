"""Counts the sentences on which a model and its two exports differ, greedy and with beam 4.

python benchmarks/agreement.py MODEL SAVED_MODEL ONNX_FILE test.en
"""

import sys

import keras_seq2seq as ks
from keras_seq2seq.data.lines import read_lines
from keras_seq2seq.exporting.saved_model_generator import SavedModelGenerator


def best(generator, sources, beam_size):
    found = [result.hypotheses[0] for result in generator.search(sources, beam_size=beam_size)]
    return [(each.text, each.score) for each in found]


def best_from_strings(saved_model, sources, beam_size):
    """Through the tokenizer inside the SavedModel."""
    for start in range(0, len(sources), 50):
        outputs = saved_model.generate_text(sources[start : start + 50], beam_size=beam_size)
        for text, score in zip(outputs["text"].numpy(), outputs["scores"].numpy(), strict=True):
            yield text[0].decode(), float(score[0])


if __name__ == "__main__":
    model_path, saved_model_path, onnx_path, text_path = sys.argv[1:]
    sources = read_lines(text_path)
    model, onnx = ks.load_model(model_path, compile=False), ks.OnnxGenerator(onnx_path)
    saved_model = SavedModelGenerator(saved_model_path).loaded
    for beam_size in (1, 4):
        expected = best(model, sources, beam_size)
        for name, outputs in [
            ("SavedModel", best_from_strings(saved_model, sources, beam_size)),
            ("ONNX", best(onnx, sources, beam_size)),
        ]:
            rows = list(zip(expected, outputs, strict=True))
            differing = [(want, have) for want, have in rows if want[0] != have[0]]
            gap = max(abs(want[1] - have[1]) for want, have in rows)
            print(f"beam {beam_size}, {name}: {len(differing)} of {len(rows)} differ", end="")
            print(f"; scores differ by at most {gap:.1e}", *differing, sep="\n  ")
