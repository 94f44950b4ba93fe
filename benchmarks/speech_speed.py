"""Whisper in int8 with beam 5 against faster-whisper: word errors, segment times and speed.

    make peers
    python benchmarks/speech_speed.py DATA --folder build/speech

DATA holds ljspeech, fleurs and long, as docs/results.md describes. The systems take turns, each in
a process of its own, from samples to segments. faster-whisper is told the language, and we are not.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
from cpu import cpu_name
from speech.recordings import workloads

from keras_seq2seq.audio import SAMPLE_RATE
from keras_seq2seq.evaluation.metrics import measure

SCRIPTS = Path(__file__).parent / "speech"
SETTINGS = {  # a second worker has nothing to do on one recording
    "short": ["1x2", "2x1", "1x2, batched", "2x1, batched"],
    "long": ["2x1", "2x1, batched"],
    "ten minutes": ["1x2", "1x2, batched"],
}
NEAR = 0.5  # seconds


def prepare(args):
    ours, theirs = args.folder / "model.onnx", args.folder / "ctranslate2"
    args.folder.mkdir(parents=True, exist_ok=True)
    if not ours.exists():
        export = ["export", args.model, "--quantize", "int8", "--out", ours]
        subprocess.run([sys.executable, "-m", "keras_seq2seq", *export], check=True)
    if not theirs.exists():
        convert = ["--model", args.model, "--output_dir", theirs, "--quantization", "int8"]
        convert += ["--copy_files", "tokenizer.json", "preprocessor_config.json"]
        module = "ctranslate2.converters.transformers"
        subprocess.run([args.python, "-m", module, *convert], check=True)
    return [sys.executable, SCRIPTS / "ours.py", ours], [args.python, SCRIPTS / "peer.py", theirs]


def run(*command):
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def word_errors(recordings, segments):
    """In percent, with each language's own normaliser."""
    counts = 0
    for recording, own in zip(recordings, segments, strict=True):
        output = " ".join(text for *_, text in own)
        found = measure(["wer"], [output], [[recording.text]], False, recording.language)
        counts += found["wer"].statistics.sum(axis=0)
    return 100 * counts[0] / counts[1]


def nearness(recording, segments):
    """How near to each of the clips' boundaries a segment starts or ends."""
    times = np.ravel([each[:2] for each in segments])
    distances = np.abs(np.subtract.outer(recording.boundaries, times)).min(axis=1)
    near = f"{(distances <= NEAR).sum()} of {len(distances)} boundaries within {NEAR} s"
    return f"{near}; the median distance is {np.median(distances):.2f} s"


def compare(name, recordings, ours, theirs, args):
    file = args.folder / "recordings.npz"
    np.savez(file, **{f"{each.language}-{i}": each.samples for i, each in enumerate(recordings)})
    systems = {"keras-seq2seq": [*ours, file]} | {x: [*theirs, file, x] for x in SETTINGS[name]}
    rounds = [{x: run(*command) for x, command in systems.items()} for _ in range(args.rounds)]
    print(f"{name}: {sum(len(each.samples) for each in recordings) / SAMPLE_RATE:.0f} s of sound")
    for system, found in rounds[0].items():
        seconds = [each[system]["seconds"] for each in rounds]
        errors = word_errors(recordings, found["segments"])
        shown = ", ".join(f"{each:.1f}" for each in seconds)
        print(
            f"  {system:14}{errors:5.2f}% word errors {statistics.median(seconds):6.1f} s ({shown})"
        )
        if name == "long":
            print(f"{'':16}{nearness(recordings[0], found['segments'][0])}")


def scale(recording, ours, file):
    for minutes in (6, 60):
        samples = np.resize(recording.samples[: 360 * SAMPLE_RATE], minutes * 60 * SAMPLE_RATE)
        np.savez(file, samples)
        found = run(*ours, file)
        print(f"{minutes} minutes: {found['seconds']:.1f} s, {found['memory'] / 1e6:.0f} MB more")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--folder", type=Path, required=True, help="for the converted models")
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--python", default=".venv-reference/bin/python", help="the peer's")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[*SETTINGS, "hour"])
    args = parser.parse_args()
    (ours, theirs), recordings = prepare(args), workloads(args.data)
    print(cpu_name())
    for name in args.only or [*SETTINGS, "hour"]:
        if name == "hour":
            scale(recordings["ten minutes"][0], ours, args.folder / "recordings.npz")
        else:
            compare(name, recordings[name], ours, theirs, args)


if __name__ == "__main__":
    main()
