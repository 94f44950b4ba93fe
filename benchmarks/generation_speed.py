"""Times our exports, CTranslate2 and Transformers in turn, on the same weights and sentences.

python benchmarks/generation_speed.py DATA --folder build/generation

DATA holds wmt/newstest2014.{en,de} and multi30k/raw/{train,test2016}.{en,de}. The peers run in the
environment that `make peers` sets up. docs/results.md describes the method.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import sacrebleu
from cpu import cpu_name
from generation.files import T5, Files, LargeFiles, TinyFiles, TrimmedFiles
from generation.operators import shares
from generation.systems import Cell, System, in_turn

import keras_seq2seq as ks
from keras_seq2seq.corpus.pairs import read_sources

PARTS = ("speed", "busy", "trimmed", "growth", "start", "profile", "quality")
MODELS = ("t5", "tiny", "large")  # the last takes 8 GB to export
PRECISIONS = ("int8", "float32")
NEWS = "wmt/newstest2014"


@dataclass
class Case:
    files: Files
    sources: list[str]
    references: list[str]
    lines: dict[int, int]  # for each batch size
    tokenizer: ks.Tokenizer

    @classmethod
    def read(cls, files, stem, lines):
        tokenizer = ks.OnnxGenerator(files.path("onnx", "int8")).tokenizer
        both = ([text for text, _ in read_sources(f"{stem}.{x}")] for x in ("en", "de"))
        return cls(files, *both, lines, tokenizer)

    def systems(self, precision, *others):
        return [System(name, self.files, precision) for name in ("ctranslate2", "onnx", *others)]

    def bleu(self, texts):
        return sacrebleu.corpus_bleu(texts, [self.references[: len(texts)]]).score


def speed(case, args):
    print("| Precision | Beam | Batch | System | Workers x threads | Sentences/s ", end="")
    print("| Range | Ratio | BLEU | Peak MiB | File MB |\n" + "|---" * 11 + "|")
    with_transformers = case.files.name == T5 and args.transformers
    others = {"int8": [], "float32": ["saved_model"] + ["transformers"] * with_transformers}
    for precision, batch_size in product(args.precisions, args.batch_sizes):
        systems = case.systems(precision, *others[precision])
        sources = case.sources[: case.lines[batch_size]]
        for beam_size in (1, 4):  # in this order, since peak memory only rises
            for system in systems:
                system.use_its_best(Cell(beam_size, batch_size), sources)
            timings = in_turn(systems, Cell(beam_size, batch_size), sources, args.rounds)
            for system, timing in zip(systems, timings, strict=True):
                print(
                    f"| {precision} | {beam_size} | {batch_size} | {system.name} "
                    f"| {system.setting[0]} x {system.setting[1]} | {timing.speed:,.1f} "
                    f"| {min(timing.speeds):,.1f}-{max(timing.speeds):,.1f} "
                    f"| {timing.speed / timings[0].speed:.2f} | {case.bleu(timing.outputs):.2f} "
                    f"| {timing.mebibytes:,} | {case.files.megabytes(system.name, precision):.1f} |"
                )
        for system in systems:
            system.stop()


def busy(case, args):
    """Single sentences with beam 4 in int8, while another process keeps one core busy."""
    systems, sources = case.systems("int8"), case.sources[: case.lines[1] // 2]
    print("| Threads | CTranslate2, sentences/s | ONNX |\n" + "|---" * 3 + "|")
    neighbour = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        for threads in (1, len(os.sched_getaffinity(0))):
            for system in systems:
                system.use(1, threads)
                system.run(Cell(4, 1, length=2), sources[:1])
            theirs, ours = in_turn(systems, Cell(4, 1), sources, args.rounds)
            print(f"| {threads} | {theirs.speed:.1f} | {ours.speed:.1f} |")
    finally:
        neighbour.kill()
    for system in systems:
        system.stop()


def trimmed(case, args):
    """The main case, with a cut vocabulary."""
    if case.files.name != T5:
        return
    count, stem = case.lines[32], args.data / NEWS
    captions = ks.read_pairs(*(args.data / f"multi30k/raw/train.{x}" for x in ("en", "de")))
    other_news = list(ks.read_pairs(f"{stem}.en", f"{stem}.de"))[count:]
    files = TrimmedFiles([*captions, *other_news], args.folder / "trimmed")
    cut = Case.read(files, stem, case.lines)
    entrants = [(cut, system) for system in cut.systems("int8")]
    entrants.insert(0, (case, System("ctranslate2", case.files, "int8")))
    for own, system in entrants:
        system.use_its_best(Cell(4, 32), own.sources[:count])
    by_round = [
        [system.run(Cell(4, 32), own.sources[:count]) for own, system in entrants]
        for _ in range(args.rounds)
    ]
    print("| System | Tokens | Sentences/s | BLEU |\n" + "|---" * 4 + "|")
    for (own, system), timings in zip(entrants, zip(*by_round, strict=True), strict=True):
        speeds = [each.speed for each in timings]
        print(
            f"| {system.name} | {own.tokenizer.vocab_size:,} | {statistics.median(speeds):.1f} "
            f"| {own.bleu(timings[0].outputs):.2f} |"
        )
        system.stop()


def growth(case, args):
    print("| Beam | Batch | System | ms a token, 64 | 512 | Growth |\n" + "|---" * 6 + "|")
    systems = case.systems("int8")
    for system in systems:
        system.use(1, 1)
    for beam_size in (1, 4):
        short, long = (
            in_turn(systems, Cell(beam_size, 1, length), case.sources[:1], args.rounds)
            for length in (64, 512)
        )
        for system, first, second in zip(systems, short, long, strict=True):
            early, late = 1000 / (64 * first.speed), 1000 / (512 * second.speed)
            print(f"| {beam_size} | 1 | {system.name} | {early:.2f} | {late:.2f} ", end="")
            print(f"| {late / early:.2f} |")
    for system in systems:
        system.stop()


def start(case, args):
    path, seconds = case.files.path("onnx", "float32"), []
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    for _ in range(1 + args.rounds):  # the first compiles the modules, as an installation would
        begun = time.perf_counter()
        command = [sys.executable, "-m", "keras_seq2seq", "generate", path]
        subprocess.run(command, input=b"A dog.\n", env=environment, capture_output=True, check=True)
        seconds.append(time.perf_counter() - begun)
    print(f"One line with `generate`, from start to exit: {statistics.median(seconds[1:]):.2f} s")


def profile(case, args):
    ordered = sorted(map(case.tokenizer.encode, case.sources[: case.lines[32]]), key=len)
    middle = ordered[len(ordered) // 2 :][:32]
    for precision in args.precisions:
        path = case.files.path("onnx", precision)
        found = shares(path, middle, case.tokenizer.pad_id, beam_size=4)
        print(f"{precision}: " + ", ".join(f"{kind} {share:.0%}" for kind, share in found.items()))


def quality(case, args):
    for precision in args.precisions:
        system = System("onnx", case.files, precision)
        system.use(len(os.sched_getaffinity(0)), 1)
        outputs = system.run(Cell(4, 32), case.sources).outputs
        print(f"{precision}: {case.bleu(outputs):.2f} BLEU on {len(outputs):,} lines", end="; ")
        alone = system.run(Cell(4, 1), case.sources[:64]).outputs
        same = sum(a == b for a, b in zip(alone, outputs, strict=False))
        print(f"{same} of {len(alone)} outputs are the same at batch 1")
        system.stop()


def large(args):
    system, sources = System("onnx", LargeFiles(args.folder / "large"), "int8"), [[*range(9, 39)]]
    system.use(1, len(os.sched_getaffinity(0)))
    for beam_size in (1, 4):
        (timing,) = in_turn([system], Cell(beam_size, 1, length=32), sources, 2 * args.rounds)
        print(f"Beam {beam_size}: {32 * timing.speed:.1f} tokens/s, {timing.mebibytes:,} MiB")
    system.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--folder", type=Path, required=True, help="for the converted models")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS[:2])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--batch-sizes", nargs="+", type=int, choices=(32, 1), default=(32, 1))
    parser.add_argument("--transformers", action="store_true", help="time it too, on t5-small")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    sys.stdout.reconfigure(line_buffering=True)
    print(f"{cpu_name()}, {len(os.sched_getaffinity(0))} cores")
    cases = {
        "t5": (Files(T5, args.folder / "t5"), NEWS, {32: 256, 1: 32}),
        "tiny": (
            TinyFiles(args.data / "multi30k/raw", args.folder / "tiny"),
            "multi30k/raw/test2016",
            {32: 1000, 1: 200},
        ),
    }
    for name in args.models:
        if name == "large":
            large(args)
            continue
        files, stem, lines = cases[name]
        case = Case.read(files, args.data / stem, lines)
        for part in (speed, busy, trimmed, growth, start, profile, quality):
            if part.__name__ in args.parts:
                print(f"\n## {name}: {part.__name__}\n")
                part(case, args)
