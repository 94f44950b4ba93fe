"""A comparison as one HTML page, which loads nothing and runs no script."""

import jinja2

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.evaluation.comparison import SAMPLES, Comparison
from keras_seq2seq.evaluation.differences import marked_differences
from keras_seq2seq.evaluation.scores import SCORES, sentence_score_name

_SHOWN, _UNFOLDED = 20, 2  # of each system's wins


def write_report(comparison: Comparison, path: PathLike) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        comparison=comparison,
        sentence_score=sentence_score_name(comparison.decisive),
        marked_differences=marked_differences,
        SCORES=SCORES,
        SAMPLES=SAMPLES,
        SHOWN=_SHOWN,
        UNFOLDED=_UNFOLDED,
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")  # for files' names
