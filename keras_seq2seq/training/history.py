"""A run's history, as a table and as a picture."""

import csv
from collections.abc import Sequence
from pathlib import Path

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.plotting.learning_curve import plot_learning_curve


def write_history(folder: Path, rows: Sequence[dict[str, float]]) -> None:
    with atomic_path(folder / "history.csv") as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    with atomic_path(folder / "learning-curve.png") as draft:
        plot_learning_curve(rows).savefig(draft, dpi=120)
