"""A run's history, as a table and as a picture."""

import csv
from collections.abc import Sequence
from pathlib import Path

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.file_names import CURVE_FILE, HISTORY_FILE
from keras_seq2seq.plotting.learning_curve import plot_learning_curve


def write_history(folder: Path, rows: Sequence[dict[str, float]]) -> None:
    with atomic_path(folder / HISTORY_FILE) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    with atomic_path(folder / CURVE_FILE) as draft:
        plot_learning_curve(rows).savefig(draft, dpi=120)
