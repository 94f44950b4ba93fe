"""Losses and validation scores against the step."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from keras_seq2seq.evaluation.scores import VALIDATION_SCORES

_PANELS = {
    "Loss": {"loss": "training", "val_loss": "validation"},
    "Validation score": {name: x.label for name, x in VALIDATION_SCORES.items() if x.sign > 0},
    "Validation errors": {name: x.label for name, x in VALIDATION_SCORES.items() if x.sign < 0},
}


def plot_learning_curve(rows: Sequence[dict[str, float]]) -> Figure:
    logged = {name for row in rows for name in row}
    panels = {title: lines for title, lines in _PANELS.items() if logged & set(lines)}
    figure = Figure(figsize=(4.5 * len(panels), 3.2), layout="constrained")
    for place, (title, lines) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), place, title=title, xlabel="Step")
        for name in (name for name in lines if name in logged):
            points = [(row["step"], row[name]) for row in rows if name in row]
            axes.plot(*zip(*points, strict=True), marker=".", label=lines[name])
        axes.grid(alpha=0.3)
        axes.legend()
    return figure
