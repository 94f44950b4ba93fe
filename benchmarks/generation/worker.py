"""Holds one system in a process of its own, and times it on each request read from stdin.

The peers run in the reference environment, so each system imports only what it needs.
"""

import base64
import json
import os
import re
import sys
import time
import warnings
from pathlib import Path

LONGEST = 256  # tokens in a peer's output


def onnx(path, workers, threads):
    import keras_seq2seq as ks

    return _ours(ks.OnnxGenerator(path, workers=workers, threads=threads))


def saved_model(path, workers, threads):
    os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"  # keeps its memory, as the other systems do
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator

    return _ours(SavedModelGenerator(path, workers))


def _ours(generator):
    warnings.filterwarnings("ignore", "Source")  # notices of outputs that fail a check

    def generate(sources, length, **options):
        fixed = dict(min_length=length, max_length=length, repair=False) if length else {}
        return generator.generate(sources, **options, **fixed)

    return generate


def ctranslate2(path, workers, threads):
    import ctranslate2

    translator = ctranslate2.Translator(path, inter_threads=workers, intra_threads=threads)
    tokens = json.loads(Path(path, "shared_vocabulary.json").read_bytes())
    ids = {token: i for i, token in enumerate(tokens)}

    def generate(sources, batch_size, beam_size, length):
        results = translator.translate_batch(  # which sorts by length
            [[tokens[i] for i in source] for source in sources],
            max_batch_size=batch_size,
            beam_size=beam_size,
            length_penalty=1,
            min_decoding_length=length or 1,
            max_decoding_length=length or LONGEST,
        )
        return [[ids[token] for token in result.hypotheses[0]] for result in results]

    return generate


def with_text(generate, path):
    """Gives a peer SentencePiece, with the model of our tokenizer."""
    import sentencepiece

    tokenizer = json.loads(Path(path).read_bytes())
    model, side = base64.b64decode(tokenizer["vocabularies"][0]["model"]), tokenizer["source"]
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model)

    def translate(texts, **options):
        rows = [side["prefix_ids"] + pieces.encode(text) + side["suffix_ids"] for text in texts]
        return [pieces.decode(ids) for ids in generate(rows, **options)]

    return translate


def transformers(path, workers, threads):
    from concurrent.futures import ThreadPoolExecutor

    import torch
    import transformers

    torch.set_num_threads(threads)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(path).eval()
    pad, end = model.config.pad_token_id, model.config.eos_token_id

    def generate(sources, batch_size, beam_size, length):
        def run(indices):
            rows = [torch.tensor(sources[i]) for i in indices]
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=pad)
            with torch.inference_mode():
                found = model.generate(
                    ids,
                    attention_mask=ids != pad,
                    num_beams=beam_size,
                    min_new_tokens=length or 1,
                    max_new_tokens=length or LONGEST,
                    **{"length_penalty": 1.0, "early_stopping": True} if beam_size > 1 else {},
                )
            return [row[1 : [*row, end].index(end)] for row in found.tolist()]

        order = sorted(range(len(sources)), key=lambda i: -len(sources[i]))
        batches = [order[i : i + batch_size] for i in range(0, len(order), batch_size)]
        with ThreadPoolExecutor(workers) as pool:
            outputs = [ids for batch in pool.map(run, batches) for ids in batch]
        return [ids for _, ids in sorted(zip(order, outputs, strict=True))]

    return generate


def peak_mebibytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


if __name__ == "__main__":
    system, path, tokenizer, workers, threads = sys.argv[1:]
    load = {each.__name__: each for each in (onnx, saved_model, ctranslate2, transformers)}[system]
    generate = load(path, int(workers), int(threads))
    if load in (ctranslate2, transformers):
        generate = with_text(generate, tokenizer)
    for line in sys.stdin:
        request = json.loads(line)
        start = time.perf_counter()
        outputs = [
            each for call in request["calls"] for each in generate(call, **request["options"])
        ]
        seconds = time.perf_counter() - start
        print(json.dumps([seconds, outputs, peak_mebibytes()]), flush=True)
