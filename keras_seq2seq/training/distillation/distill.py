"""`distill`, from a teacher and sources to a student. It checks its options before Keras starts."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.backend import choice
from keras_seq2seq.corpus.pairs import READING_OPTIONS, Corpus, as_corpus, read_pairs
from keras_seq2seq.corpus.parts import is_path
from keras_seq2seq.corpus.unpaired import distinct_sources
from keras_seq2seq.errors import (
    ExportError,
    InputError,
    check_choice,
    check_format_version,
    check_positive,
    first_few,
    notify,
)
from keras_seq2seq.runtime.generator import Generating
from keras_seq2seq.runtime.loading import load, open_generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.prompts import PROMPT
from keras_seq2seq.text.tokenizer import describe_tokenizer
from keras_seq2seq.training.distillation import report, targets
from keras_seq2seq.training.folder import RunFolder, in_the_way
from keras_seq2seq.training.status import Status
from keras_seq2seq.training.train import checked_options, start_backend, train_model

if TYPE_CHECKING:
    from keras_seq2seq.models.seq2seq import Seq2Seq

FORMAT_VERSION = 1
RECORD_FILE, TEACHER_FILE, STUDENT_FILE = "distill.json", "teacher.onnx", "student.onnx"
_OWN_FILES = (TEACHER_FILE, STUDENT_FILE, report.REPORT_FILE, *targets.FILES)

DECODERS = ("ssru", "transformer", "parallel")
PRESETS = ("micro", "tiny", "small", "base")
SEARCH = ("beam_size", "length_penalty", "max_length", "max_memory", "task", *PROMPT)
_STUDENT = ("preset", "decoder", "encoder_layers", "decoder_layers", "dropout", "vocab_size")
_LIMITS = ("epochs", "steps", "max_minutes", "patience")
_TRAINING = (*_LIMITS, "learning_rate", "batch_tokens", "precision", "seed", "monitor", "hold_out")
OPTIONS = (*READING_OPTIONS, *SEARCH, *_STUDENT, *_TRAINING, "valid", "test", "export", "workers")
_DIGESTS = {"teacher": "another teacher", "sources": "other sources"}

_FEWEST_SOURCES, _FEW_SOURCES = 10, 10_000


def distill(teacher: Any, data: Any, out: PathLike, **options: Any) -> "Seq2Seq":
    """Does what the `distill` command does, and returns the student.

    The teacher writes a target for each source, and a small, fast model learns from those. Then
    both are scored and timed. The same call again resumes.

    >>> import keras_seq2seq as ks
    >>> words = "dog cat god act cod cot dot tag toga coat goat".split()
    >>> student = ks.distill("model.keras", words, out="student", steps=1, export=False)
    >>> type(student.decoder).__name__  # the teacher is from the example in help(ks.Seq2Seq)
    'SSRUDecoder'

    Args:
        teacher: A model, or a path that `load` takes.
        data: Sources: a file, a list of files or a list of texts. Or any pairs that `read_pairs`
            takes, of which only the sources are read.
        out: The run's folder. The student is saved there as `model.keras`.
        **options: The command's flags, such as `decoder="parallel"` or `export=False`. `test` is a
            list of sets of pairs, as in `test=[["news.en", "news.de"]]`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    _check(given)
    with Status() as status:
        status.begin("Reading the sources")
        reading = _pick(given, READING_OPTIONS)
        sources = distinct_sources(data, **reading)
        _check_count(sources, status)
        valid = as_corpus(given["valid"], **reading) if "valid" in given else None
        tests = [as_corpus(each, **reading) for each in _test_sets(given.get("test", []))]
        start_backend(status, for_bfloat16=given.get("precision") != "float32")
        status.begin("Loading the teacher")
        model = load(teacher) if is_path(teacher) else teacher
        manifest = _manifest(model)

    folder = RunFolder(out)
    try:
        with Status() as status:
            given = _settled(folder, given, _digest(sources), _identity(teacher, model, manifest))
            search = _pick(given, SEARCH) | {"n_best": 1}
            manifest = manifest.with_defaults(search)
            _record(folder, given)
            teacher, exports = _fast_teacher(teacher, model, folder, given, status)
            if not (folder.path / targets.TARGETS_FILE).exists():
                generator = open_generator(_for_targets(teacher, model), given.get("workers"))
                targets.write_targets(generator, sources, folder.path, status, search)
                del generator
            pairs = read_pairs(folder.path / targets.TARGETS_FILE)
        student = _train(model, manifest, pairs, valid, folder, given)
        if not choice.is_installed("tensorflow"):
            notify("Without TensorFlow the student cannot search, so it is not scored or timed.")
            return student
        folder.lock()
        (folder.path / STUDENT_FILE).unlink(missing_ok=True)  # it has an earlier start's weights
        with Status() as status:
            fast = _exported(student, folder.path / STUDENT_FILE, status) if exports else None
            both = report.Entry(teacher, search), report.Entry(fast or student, {})
            held_out = [] if valid else _held_out(pairs, given.get("hold_out"))
            tests = [valid, *tests] if valid else tests
            report.compare(*both, held_out, tests, list(sources), folder.path, status)
        return student
    finally:
        folder.unlock()


def _check(given: dict[str, Any]) -> None:
    if unknown := [name for name in given if name not in OPTIONS]:
        known = ", ".join(sorted(OPTIONS))
        raise InputError(f"distill has no option {unknown[0]}. It has {known}.")
    check_choice("--decoder", given.get("decoder", DECODERS[0]), DECODERS)
    check_choice("--preset", given.get("preset", PRESETS[0]), PRESETS)
    check_positive(**{"--workers": given.get("workers"), "--vocab-size": given.get("vocab_size")})
    checked_options(_pick(given, (*_STUDENT, *_TRAINING)))
    if "valid" in given and "hold_out" in given:
        raise InputError("Give --valid or --hold-out, and not both.")


def _check_count(sources: Mapping[str, Any], status: Status) -> None:
    if len(sources) < _FEWEST_SOURCES:
        found = first_few([f"{each!r:.40}" for each in sources], 3) or "none"
        raise InputError(f"A student needs many distinct sources, and the data has only {found}.")
    names = list(dict.fromkeys(place.name for place in sources.values()))
    status.say(f"{len(sources):,} distinct sources from {first_few(names)}.")
    if len(sources) < _FEW_SOURCES:
        status.say(
            "That is few. A student knows only what its sources show, and for sentences it "
            "needs tens of thousands. They need no targets, so any text like its inputs will do."
        )


def _test_sets(test: Any) -> list[Any]:
    """One set may stand alone: a file, a list of files, or pairs."""
    is_list = isinstance(test, list | tuple)
    are_pairs = is_list and any(isinstance(each, tuple | dict) for each in test)
    return [test] if not is_list or are_pairs or test and all(map(is_path, test)) else list(test)


def _manifest(model: Any) -> Manifest:
    from keras_seq2seq.models.interface import manifest_of
    from keras_seq2seq.models.seq2seq import Seq2Seq

    if not isinstance(model, Generating):
        raise InputError(f"The teacher must be a model or a path; got {model!r:.80}.")
    if isinstance(model, Seq2Seq):
        manifest = manifest_of(model)
    else:
        manifest = open_generator(model, speech=None).manifest
    if not manifest.source_tokenizer:
        raise InputError("distill needs a teacher from text to text, and this one takes no text.")
    return manifest


def _identity(teacher: Any, model: Any, manifest: Manifest) -> str:
    """Where neither its weights nor its file is at hand, its history stands for them."""
    digest = hashlib.sha256(json.dumps(describe_tokenizer(manifest.text_tokenizer())).encode())
    if hasattr(model, "weights"):
        for weight in model.weights:
            digest.update(weight.numpy().tobytes())
    elif is_path(teacher) and Path(teacher).is_file():
        with Path(teacher).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    else:
        digest.update(json.dumps(manifest.provenance.describe()).encode())
    return digest.hexdigest()


def _digest(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(json.dumps(text).encode())
    return digest.hexdigest()


def _settled(
    folder: RunFolder, given: dict[str, Any], sources: str, teacher: str
) -> dict[str, Any]:
    """The options, with those that the run began with. It refuses any that would undo its work."""
    path, now = folder.path / RECORD_FILE, given | {"sources": sources, "teacher": teacher}
    if not path.exists():
        if folder.started:
            raise InputError(f"{folder.path} holds a run of train. Choose another folder.")
        if others := [name for name in _OWN_FILES if (folder.path / name).exists()]:
            raise in_the_way(folder.path / others[0])
        return now
    try:
        record = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    check_format_version(str(path), record.pop("format_version", None), FORMAT_VERSION)
    has_targets = any((folder.path / name).exists() for name in targets.FILES)
    fixed = ["teacher"] * (has_targets or (folder.path / TEACHER_FILE).exists())
    fixed += ["sources", *SEARCH] * has_targets + [*_STUDENT, "hold_out"] * folder.started
    for name in fixed:
        if now.setdefault(name, record.get(name)) == record.get(name):
            continue
        if name not in _DIGESTS:
            raise folder.difference(name, record.get(name), now[name])
        raise InputError(
            f"{folder.path} holds a run with {_DIGESTS[name]}. To go on with it, give what it "
            "started with. For a new run, choose another folder."
        )
    return {name: value for name, value in now.items() if value is not None}


def _record(folder: RunFolder, given: dict[str, Any]) -> None:
    record = _pick(given, (*_DIGESTS, *SEARCH, *_STUDENT, "hold_out"))
    with atomic_path(folder.path / RECORD_FILE) as draft:
        text = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2)
        draft.write_text(text, encoding="utf-8")


def _fast_teacher(
    teacher: Any, model: Any, folder: RunFolder, given: dict[str, Any], status: Status
) -> tuple[Any, bool]:
    """What runs the teacher, and whether the student must be exported too for a fair race."""
    from keras_seq2seq.models.seq2seq import Seq2Seq

    if not isinstance(model, Seq2Seq):
        return teacher, given.get("export", True)
    if not given.get("export", True):
        return model, False
    path = folder.path / TEACHER_FILE
    fast = path if path.exists() else _exported(model, path, status)
    return fast or model, bool(fast)


def _for_targets(teacher: Any, model: Any) -> Any:
    """An int8 file runs on the CPU, so a GPU does better with the model itself."""
    from keras_seq2seq.backend.current import backend
    from keras_seq2seq.models.seq2seq import Seq2Seq

    on_a_gpu = isinstance(model, Seq2Seq) and backend.can_search and backend.accelerators()
    return model if on_a_gpu else teacher


def _exported(model: "Seq2Seq", path: Path, status: Status) -> Path | None:
    from keras_seq2seq.exporting.functions import export_onnx

    status.begin(f"Exporting {path} in int8")
    try:
        export_onnx(model, path, text=False, quantize="int8")
    except (ExportError, InputError) as error:
        notify(f"The {path.stem} runs in Keras, since its export failed: {error}")
        return None
    return path


def _train(
    teacher: Any,
    manifest: Manifest,
    pairs: Corpus,
    valid: Corpus | None,
    folder: RunFolder,
    given: dict[str, Any],
) -> "Seq2Seq":
    from keras_seq2seq.training.distillation.student import make_student

    options = _pick(given, _TRAINING) | ({"valid": valid} if valid else {})
    return train_model(
        lambda: make_student(teacher, manifest, pairs, folder, given), pairs, folder.path, options
    )


def _held_out(pairs: Corpus, count: int | None) -> list[tuple[str, str]]:
    """Those that the run has validated on."""
    from keras_seq2seq.training.validation import survey

    return [pair[:2] for pair in survey(pairs.placed(), count).held_out_pairs()]


def _pick(given: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}
