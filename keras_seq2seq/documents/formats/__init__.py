"""A `Document` for each format. It is imported when it is needed."""

import pkgutil

from keras_seq2seq.corpus import formats as corpus_formats
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import BY_SUFFIX, TRANSLATED
from keras_seq2seq.corpus.formats.delimited import looks_like_table
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.documents.document import Document, Job
from keras_seq2seq.errors import InputError, check_choice, notify

_TABLES = ("csv", "tsv", "xlsx")
# Translating these line by line would break them. Most have a way to PO or XLIFF and back.
_TOOLKIT = "Convert it with {} from the Translate Toolkit, translate that, and convert it back."
_XCODE = "Export XLIFF with `xcodebuild -exportLocalizations`, translate that, and import it."
_CONVERTERS = {
    **{".md": "md2po", ".markdown": "md2po", ".mdx": "mdx2po", ".adoc": "asciidoc2po"},
    **{".html": "html2po", ".htm": "html2po", ".xhtml": "html2po", ".odt": "odf2xliff"},
    **{".yaml": "yaml2po", ".yml": "yaml2po", ".toml": "toml2po", ".ini": "ini2po"},
    **{".xml": "android2po or flatxml2po", ".properties": "prop2po", ".php": "php2po"},
    **{".resx": "resx2po", ".ts": "ts2po", ".ftl": "fluent2po", ".ass": "sub2po", ".ssa": "sub2po"},
}
_NOT_PLAIN = (
    {suffix: _TOOLKIT.format(name) for suffix, name in _CONVERTERS.items()}
    | dict.fromkeys([".strings", ".stringsdict", ".xcstrings"], _XCODE)
    | dict.fromkeys([".docx", ".pptx", ".rtf"], "Convert it to XLIFF with Okapi's Tikal.")
    | dict.fromkeys([".js", ".json5", ".mo", ".pdf", ".rst", ".tex", ".xls"], "")
)


def format_of(file: DataFile, job: Job) -> str:
    """Also refuses what cannot be done with that format, before a model is loaded."""
    if job.reading.format is not None:
        check_choice("format", job.reading.format, TRANSLATED)
    if file.suffix == ".xcstrings":  # it is JSON, but its states and keys are no messages
        raise _refusal(file, None)
    format = job.reading.format or _format_by_name(file, job.reading)
    for name in ("source", "targets", "header", "delimiter", "quotes", "sheet"):
        if format not in _TABLES and getattr(job.reading, name) not in (None, ()):
            raise InputError(
                f"--{name.replace('targets', 'target')} is for tables, and {file.name} is read as "
                f"{format}. For a language, give --source-language or --target-language."
            )
    suffix = job.out.suffix.lower()
    named = BY_SUFFIX.get(suffix, None if suffix in _NOT_PLAIN else format)
    differs = suffix != file.suffix and named != format
    if differs or suffix in (".gz", ".bz2", ".xz") or {suffix, file.suffix} == {".xlsx", ".xlsm"}:
        raise InputError(f"{job.out} would be plain {format}, as {file.name} is. Rename --out.")
    if format in ("srt", "vtt", "text"):
        job.check_keeps_sources(file.name)
    return format


def read_document(format: str, file: DataFile, job: Job) -> Document:
    return pkgutil.resolve_name(f"{__name__}.{TRANSLATED[format].document}")(file, job)


def _format_by_name(file: DataFile, reading: Reading) -> str:
    format = BY_SUFFIX.get(file.suffix) or corpus_formats.format_of(file, reading)
    if format == "xlsx" and file.suffix in _NOT_PLAIN:  # another kind of zip archive
        format = None
    if format not in TRANSLATED and (format or file.suffix in _NOT_PLAIN):
        raise _refusal(file, format)
    is_table = format is None and (reading.columns or looks_like_table(file, reading))
    if is_table and not reading.columns:
        notify(f"{file.name}: took it for a table. --format text translates whole lines.")
    return format or ("tsv" if is_table else "text")


def _refusal(file: DataFile, format: str | None) -> InputError:
    advice = _NOT_PLAIN.get(file.suffix) or f"The formats are {', '.join(TRANSLATED)}."
    return InputError(f"{file.name}: {format or file.suffix} files are not translated. {advice}")
