"""Compares imported Whisper models with Transformers on the short clips of FLEURS and LJSpeech.

    python benchmarks/whisper_agreement.py DATA/speech --python .venv-reference/bin/python

`--python` is an interpreter with PyTorch and Transformers, such as `make reference` sets up. Its
results are kept in --out and are not computed again. Texts are greedy and without timestamps.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np
from keras import ops

import keras_seq2seq as ks
from keras_seq2seq.audio import read_audio
from keras_seq2seq.models.interface import manifest_of, network_of

REFERENCE = Path(__file__).parents[1] / "tests" / "pretrained" / "reference_speech.py"


def greedy_text(model, memory):
    network, tokenizer, manifest = network_of(model), model.tokenizer, manifest_of(model)
    *prompt, end = tokenizer.bos_id, *tokenizer.encode("", "target")
    ids, state = list(prompt), network.decoder.initial_state(*memory)
    for position in range(manifest.max_target_length):
        logits, caches = network.decoding.step(
            np.array([ids[position]]), np.array(position, "int32"), state
        )
        state, logits = state._replace(per_hypothesis=caches), np.array(logits[0])
        if position + 1 < len(prompt):
            continue
        logits[list(manifest.defaults.suppress_tokens)] = -np.inf
        ids.append(int(logits.argmax()))
        if ids[-1] == end:
            break
    return tokenizer.decode(ids).strip()


def compare(args, name, clips, languages):
    model = ks.from_pretrained(name, source_language="en")
    ids = model.tokenizer.encode(" in being comparatively modern.", "target")
    out = args.out / f"{name.split('/')[1]}.npz"
    if not out.exists():
        job = dict(checkpoint=name, clips=str(args.out / "clips.npz"), out=str(out))
        job |= dict(ids=[model.tokenizer.bos_id, *ids[:-1]], languages=languages)
        (args.out / "job.json").write_text(json.dumps([job]))
        subprocess.run([args.python, REFERENCE, args.out / "job.json"], check=True)
    theirs, sources = dict(np.load(out)), manifest_of(model).sources
    network, log_mel = network_of(model), ks.LogMel(sources.mels)
    columns = ops.transpose(model.target_embedding.table)
    features = logits = same = 0
    for i, clip in enumerate(sources.prepare(each, None) for each in clips):
        clip = clip[: sources.positions]  # as Transformers does with the one that is longer
        frames, lengths = sources.batch([clip], 1, sources.positions)
        memory = network.encode([frames, lengths])
        ours = log_mel(frames.reshape(1, -1)), network.decoding.logits(np.array([ids]), *memory)
        features = max(features, np.abs(ours[0][0] - theirs["features"][i]).max())
        scale = np.abs(theirs["logits"][i]).max()
        logits = max(logits, np.abs(ours[1][0] - theirs["logits"][i]).max() / scale)
        model.set_search_defaults(source_language=languages[i])
        with model.target_embedding.reading(columns):  # or each step would transpose the table
            text = greedy_text(model, memory)
        if text == theirs["texts"][i]:
            same += 1
        else:
            print(f"  ours:   {text}\n  theirs: {theirs['texts'][i]}")
    print(
        f"{name}: features within {features:.1e}, logits within {logits:.1e} of the largest, "
        f"the same text for {same} of {len(clips)}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--python", required=True)
    parser.add_argument(
        "--models", nargs="+", default=["openai/whisper-tiny", "openai/whisper-base"]
    )
    parser.add_argument("--out", type=Path, default=Path("runs/whisper_agreement"))
    args = parser.parse_args()
    files = sorted([*args.data.glob("fleurs/*.ogg"), *args.data.glob("ljspeech/wavs/*")])
    clips = list(map(read_audio, files))
    args.out.mkdir(parents=True, exist_ok=True)
    np.savez(args.out / "clips.npz", *clips)
    languages = [x.name.split("-")[1] if x.parent.name == "fleurs" else "en" for x in files]
    for name in args.models:
        compare(args, name, clips, languages)


if __name__ == "__main__":
    main()
