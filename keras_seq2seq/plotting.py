"""Pictures: attention as a heat map, and a run's losses and scores against the step."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.errors import check_choice, notify
from keras_seq2seq.evaluation.scores import VALIDATION_SCORES
from keras_seq2seq.models.attention_map import attention_map
from keras_seq2seq.models.seq2seq import Seq2Seq

_CELL_INCHES = 0.32
_MAX_INCHES = 40
_RECORDING_INCHES = 12
_DEFAULT_FAMILY = "DejaVu Sans"  # comes with matplotlib
_PANELS = {
    "Loss": {"loss": "training", "val_loss": "validation"},
    "Validation score": {name: x.label for name, x in VALIDATION_SCORES.items() if x.sign > 0},
    "Validation errors": {name: x.label for name, x in VALIDATION_SCORES.items() if x.sign < 0},
}


def plot_attention(
    model: Seq2Seq,
    source: Any,
    target: Any = None,
    *,
    path: PathLike | None = None,
    layer: int = -1,
    head: int | None = None,
) -> Figure:
    """Draws `model.attention(source, target)` as a heat map, and returns the matplotlib figure.

    >>> import keras_seq2seq as ks
    >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
    >>> figure = ks.plot_attention(model, "dog", path="attention.png")
    >>> [label.get_text() for label in figure.axes[0].get_xticklabels()]
    ['d', 'o', 'g', '</s>']

    Args:
        model: A model whose decoder has attention.
        source: One text, list of ids, array of vectors or recording.
        target: One text or list of ids. By default, what the model generates.
        path: Where to save it too, as .png, .svg or .pdf.
        layer: Which of the decoder's layers.
        head: Which head. By default, the mean of all.
    """
    if path is not None:
        check_choice("The picture's ending", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
    weights, *tokens, seconds = attention_map(model, source, target, layer, head)
    columns, rows = ([each.replace("▁", " ").strip() or "␣" for each in side] for side in tokens)
    text: dict[str, Any] = {
        "fontfamily": _font_families(columns + rows),
        "parse_math": False,  # "$" is a token like any other
    }
    width, height = (min(_CELL_INCHES * count + 2.5, _MAX_INCHES) for count in weights.shape[::-1])
    figure = Figure((_RECORDING_INCHES if seconds else width, height), layout="constrained")
    axes = figure.subplots()
    if seconds:
        image = axes.imshow(weights, "Blues", vmin=0, aspect="auto", interpolation="nearest")
        image.set_extent((0, seconds, len(rows) - 0.5, -0.5))
    else:
        image = axes.imshow(weights, "Blues", vmin=0)
        axes.set_xticks(range(len(columns)), columns, rotation=90, **text)
    figure.colorbar(image, label="attention weight", shrink=0.7)
    axes.set_yticks(range(len(rows)), rows, **text)
    axes.set(xlabel="seconds" if seconds else "source", ylabel="target")
    if path is not None:
        with atomic_path(path) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the notice has said so once
            figure.savefig(draft, dpi=150, bbox_inches="tight")
    return figure


def _font_families(labels: Iterable[str]) -> list[str]:
    """Returns font families to try in turn, and gives notice of characters that none has."""
    families = [_DEFAULT_FAMILY]
    missing = _not_in(font_manager.findfont(_DEFAULT_FAMILY), set("".join(labels)))
    # matplotlib's own list is a cache, which lacks fonts installed after it was made.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("regular" not in path.lower(), path)):
        try:
            still_missing = _not_in(path, missing)
            if still_missing != missing and "lastresort" not in path.lower():
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                missing = still_missing
        except (OSError, RuntimeError):  # a bitmap or damaged font
            continue
        if not missing:
            break
    if missing:
        notify(
            f"No installed font has {' '.join(sorted(missing)[:10])}, so boxes stand in. For "
            "Chinese, Japanese or Korean install a CJK font, such as Debian's fonts-noto-cjk."
        )
    return families


def _not_in(path: str, characters: set[str]) -> set[str]:
    font = font_manager.get_font(path)
    return {character for character in characters if not font.get_char_index(ord(character))}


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
