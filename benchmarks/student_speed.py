"""Times a student against t5-small in CTranslate2, from text to text, both in int8.

python benchmarks/student_speed.py student.onnx test2016.en --folder build/generation

The student searches greedily, and the teacher as it did for the student, with beam 4.
"""

import argparse
import statistics
from pathlib import Path
from types import SimpleNamespace

from cpu import cpu_name
from generation.files import T5, Files
from generation.systems import Cell, System

from keras_seq2seq.corpus.pairs import read_sources

LINES = {32: 1000, 1: 100}  # for each batch size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("student", type=Path)
    parser.add_argument("sources", type=Path)
    parser.add_argument("--folder", type=Path, required=True, help="for the converted teacher")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    teacher = System("ctranslate2", Files(T5, args.folder / "t5"), "int8")
    student = System("onnx", SimpleNamespace(path=lambda *_: args.student, folder=Path()), "int8")
    texts = [text for text, _ in read_sources(args.sources)]
    print(f"{cpu_name()}\n| Batch | Teacher, sentences/s | Student | Ratio |\n" + "|---" * 4 + "|")
    for batch_size, lines in LINES.items():
        entrants = (teacher, Cell(4, batch_size)), (student, Cell(1, batch_size))
        for system, cell in entrants:
            system.use_its_best(cell, texts[:lines])
        by_round = [
            [system.run(cell, texts[:lines]).speed for system, cell in entrants]
            for _ in range(args.rounds)
        ]
        slow, fast = map(statistics.median, zip(*by_round, strict=True))
        print(f"| {batch_size} | {slow:,.1f} | {fast:,.1f} | {fast / slow:.1f} |")
    teacher.stop()
    student.stop()
