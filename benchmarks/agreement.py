"""Counts the sentences on which a model and its two exports differ, greedy and with beam 4.

python benchmarks/agreement.py MODEL SAVED_MODEL ONNX_FILE test.en
"""

import sys

import numpy as np

import keras_seq2seq as ks
from keras_seq2seq.corpus.lines import read_lines
from keras_seq2seq.exporting.saved_model_generator import SavedModelGenerator


def best(generator, sources, beam_size):
    return [result.hypotheses[0].text for result in generator.search(sources, beam_size=beam_size)]


def best_from_strings(saved_model, sources, beam_size):
    """Through the tokenizer inside the SavedModel."""
    for start in range(0, len(sources), 50):
        outputs = saved_model.generate_text(sources[start : start + 50], beam_size=beam_size)
        yield from (text.decode() for text in outputs["text"].numpy()[:, 0])


def closest_call(model, source, beam_size, steps):
    """The least gap in summed log-probability between a hypothesis kept and the first one dropped.

    Runtimes round differently, by about 1e-5 over a sentence, and so may settle a smaller gap
    either way.
    """
    tokenizer = model.tokenizer
    live, sums, gaps = np.zeros((1, 0), int), np.zeros(1), []
    for _ in range(steps):
        targets = np.pad(live, [(0, 0), (0, 1)], constant_values=tokenizer.eos_id)
        logits = model([np.array([tokenizer.encode(source)] * len(live)), targets]).numpy()[:, -1]
        logits = logits.astype("float64")
        totals = sums[:, None] + logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        gaps.append(np.diff(np.sort(totals, axis=None)[-beam_size - 1 :])[0])  # which may end
        totals[:, [tokenizer.pad_id, tokenizer.bos_id, tokenizer.eos_id]] = -np.inf
        gaps.append(np.diff(np.sort(totals, axis=None)[-beam_size - 1 :])[0])  # which go on
        beams, tokens = np.divmod(np.argsort(totals, axis=None)[-beam_size:], totals.shape[1])
        live, sums = np.c_[live[beams], tokens], totals[beams, tokens]
    return min(gaps)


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
            rows = zip(sources, expected, outputs, strict=True)
            differing = [(source, want) for source, want, have in rows if want != have]
            print(f"beam {beam_size}, {name}: {len(differing)} of {len(sources)} differ")
            for source, want in differing:
                gap = closest_call(model, source, beam_size, len(model.tokenizer.encode(want)))
                print(f"  closest call {gap:.1e}: {source}")
