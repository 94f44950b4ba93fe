"""XLIFF 1.x, where a unit has a target and a state, and 2.x, where each of its segments has."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats.bilingual import locale_in_name, with_locale
from keras_seq2seq.corpus.formats.markup import xml_text
from keras_seq2seq.corpus.places import Place
from keras_seq2seq.documents.codes import Masked
from keras_seq2seq.documents.document import Document, Entry, Job
from keras_seq2seq.documents.formats.xliff_content import Contents, has_content
from keras_seq2seq.documents.original import Edit, Original
from keras_seq2seq.documents.xml_tree import Node, Xml, attributes
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import same_language

_TARGET_STATE = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_SEGMENT_STATE = {"state": "initial", "subState": "mt:needs-review"}  # 2.x has no such state
_UNTRANSLATED = ("new", "needs-translation", "initial")


def read(file: DataFile, job: Job) -> Document:
    original = Original(file, xml_text(file, job.reading))
    xml = Xml(file.name, original.text, "xliff")
    is_new = not xml.root.get("version", "1").startswith("1")
    source, target = ("srcLang", "trgLang") if is_new else ("source-language", "target-language")
    parts = _in_one_language(file.name, [xml.root] if is_new else xml.root.children("file"), job)
    declared = (next(filter(None, (x.get(name) for x in parts)), "") for name in (source, target))
    languages = with_locale(next(declared), next(declared), locale_in_name(file, job.reading))
    document, language = Document(original.edited, languages=languages), job.language(languages[1])
    for part in parts:
        kept, entries = document.kept, len(document.entries)
        for unit, keeps_space in _units(part, xml.root.get("xml:space") == "preserve"):
            contents = Contents(xml, original, keeps_space)
            for holder in unit.children("segment") if is_new else [unit]:
                _add(document, xml, holder, contents, job, file.name)
        if part.get(target) or len(document.entries) == entries:
            continue
        if language and (is_new or document.kept == kept or job.asked_language):
            document.edits.append(xml.with_attributes(part, {target: language}))
        elif is_new:
            raise InputError(
                f"{file.name} has no trgLang, as targets need. Give --target-language."
            )
    return document


def _in_one_language(name: str, parts: list[Node], job: Job) -> list[Node]:
    """Each <file> of XLIFF 1 may have a target language of its own."""
    tags = sorted({tag for part in parts if (tag := part.get("target-language"))})
    if len(tags) < 2:
        return parts
    chosen = [tag for tag in tags if same_language(tag, job.language())]
    if not chosen:
        raise InputError(f"{name} has the target languages {tags}. Pick with --target-language.")
    notify(f"{name}: translated only {chosen} of the target languages {tags}.")
    return [part for part in parts if part.get("target-language") in chosen]


def _units(node: Node, keeps_space: bool, translate: str = "yes") -> Iterator[tuple[Node, bool]]:
    """Those to translate. Both attributes hold for all that an element has inside."""
    keeps_space = node.get("xml:space", "preserve" if keeps_space else "") == "preserve"
    translate = node.get("translate", translate)
    if node.tag not in ("trans-unit", "unit"):
        for child in node.children("file", "body", "group", "bin-unit", "trans-unit", "unit"):
            yield from _units(child, keeps_space, translate)
    elif translate != "no" and node.get("restype") != "x-gettext-domain-header":
        yield node, keeps_space


def _add(
    document: Document, xml: Xml, holder: Node, contents: Contents, job: Job, name: str
) -> None:
    """`holder` has a source, and may have a target."""
    *_, source = [None, *holder.children("source", "seg-source")]
    if source is None or not has_content(source):
        return
    target, whole = holder.child("target"), contents.masked(source)
    if target is None or job.overwrite or _is_blank_or_copy(holder, source, target):
        slots = {target: whole}
    else:  # a target in segments may lack some
        sources = {each.get("mid"): each for each in _marked_segments(source)}
        empty = (x for x in _marked_segments(target) if not has_content(x))
        slots = {
            x: contents.masked(sources[x.get("mid")]) for x in empty if x.get("mid") in sources
        }
    if not slots:
        document.kept += 1
        return
    edits = partial(_edits, xml, holder, source, slots)
    texts = [masked.text for masked in slots.values()]
    document.entries.append(Entry(Place(name, "line", holder.line), texts, edits))


def _marked_segments(node: Node) -> list[Node]:
    return [x for x in node.iter("mrk") if isinstance(x, Node) and x.get("mtype") == "seg"]


def _is_blank_or_copy(holder: Node, source: Node, target: Node) -> bool:
    """Extraction tools copy the source into a target whose state says that it is still to do."""
    is_copy = "".join(source.itertext()) == "".join(target.itertext())
    state = target.get("state") or holder.get("state")
    return not has_content(target) or (is_copy and state in _UNTRANSLATED)


def _edits(
    xml: Xml, holder: Node, source: Node, slots: dict[Node | None, Masked], outputs: Sequence[str]
) -> Iterator[Edit]:
    state = {} if holder.tag == "segment" else _TARGET_STATE
    if holder.tag == "segment":
        yield xml.with_attributes(holder, _SEGMENT_STATE)
    elif holder.get("approved") == "yes":
        yield xml.with_attributes(holder, {"approved": "no"})
    if (target := holder.child("target")) is not None:
        yield xml.with_attributes(target, state)
    for (slot, masked), output in zip(slots.items(), outputs, strict=True):
        if slot is not None:
            yield xml.with_content(slot, masked.restored(output))
            continue
        indent = re.search(r"\s*\Z", xml.text[max(source.start - 200, holder.start) : source.start])
        tag = f"{xml.prefix(source)}target"
        own = {x: source.get(x) for x in source.keys() if x.startswith(("xml:space", "xmlns"))}  # noqa: SIM118
        element = f"<{tag}{attributes(own | state)}>{masked.restored(output)}</{tag}>"
        yield Edit(source.end, source.end, (indent[0] if indent else "") + element)
