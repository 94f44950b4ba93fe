"""XLIFF 1.x, where a unit has a target and a state, and 2.x, where each of its segments has."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self
from xml.etree.ElementTree import tostring

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import xliff
from keras_seq2seq.corpus.formats.bilingual import locale_in_name, with_locale
from keras_seq2seq.corpus.formats.markup import Node, xml_text
from keras_seq2seq.documents.codes import MARKS, Masked
from keras_seq2seq.documents.document import Document, Entry, Job, Merge, Untranslatable, Work
from keras_seq2seq.documents.formats.xliff_content import Contents, asks_to_translate, has_content
from keras_seq2seq.documents.original import Edit, Original, spliced
from keras_seq2seq.documents.xml_tree import Xml, attributes
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import language_tag, same_language

_TARGET_STATE = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_SEGMENT_STATE = {"state": "initial", "subState": "mt:needs-review"}  # 2.x has no such state
_UNTRANSLATED = ("new", "needs-translation", "initial")
_REVIEW = ("approved", "state", "subState")  # attributes of a unit or a segment


class _Holder(NamedTuple):
    """A unit of 1.x or a segment of 2.x, which has a source and may have a target."""

    node: Node
    unit: Node
    part: Node  # which names the languages
    inherited: Mapping[str, str]
    source: Node
    slots: list[tuple[Node | None, Masked]]  # where each translation goes, and its source


class Xliff(Document):
    def __init__(self, file: DataFile, job: Job) -> None:
        super().__init__(file, job)
        self._original = Original(file, xml_text(file, job.reading))
        self.xml = xml = Xml(file.name, self._original.text, "xliff")
        self._is_2 = is_2 = not xml.root.get("version", "1").startswith("1")
        parts = [xml.root] if is_2 else xml.root.children("file")
        chosen = _in_one_language(file.name, parts, job)
        declared = [xliff.languages(part.attrib) for part in chosen]
        source, target = (next(filter(None, (x[side] for x in declared)), "") for side in (0, 1))
        self.languages = with_locale(source, target, locale_in_name(file, job.reading))
        language = job.language(self.languages[1])
        tag = {"trgLang" if is_2 else "target-language": language_tag(language) or language}
        self.entries, self._edits = [], list[Edit]()
        self._unnamed: dict[Node, Edit] = {}  # parts that get a language with their first target
        for part in parts:
            self.entries += (entries := list(self._entries(part, part in chosen)))
            if xliff.languages(part.attrib)[1]:
                continue
            if language and (is_2 or job.asked_language or not any(x.state for x in entries)):
                self._unnamed[part] = xml.with_attributes(part, tag)
            elif is_2 and not all(all(x.targets) for x in entries if x.sources):
                raise InputError(
                    f"{file.name} has no trgLang, as targets need. Give --target-language."
                )

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        xml, holder = self.xml, entry.node
        texts = {}
        for i, output in outputs.items():
            slot, masked = holder.slots[i]
            texts[slot] = "" if output is None else masked.restored(output)
        _check_size(holder, "".join(outputs.get(i) or old for i, old in enumerate(entry.targets)))
        target = holder.node.child("target")
        state: dict[str, str | None] = {} if self._is_2 else dict(_TARGET_STATE)
        if None in outputs.values() and not self._is_2:
            state = {"state": "needs-translation", "state-qualifier": None}
        if self._is_2:
            self._edits.append(xml.with_attributes(holder.node, _SEGMENT_STATE))
        elif holder.node.get("approved") == "yes":
            self._edits.append(xml.with_attributes(holder.node, {"approved": "no"}))
        if target is not None:
            self._edits.append(xml.with_attributes(target, state))
        for slot, text in texts.items():
            if slot is not None:
                self._edits.append(xml.with_content(slot, text))
                continue
            tag, given = f"{xml.prefix(holder.source)}target", holder.source.attrib
            own = {x: given[x] for x in given if x.startswith(("xml:space", "xmlns"))} | state
            element = f"<{tag}{attributes(own)}>{text}</{tag}>"
            self._edits.append(self._after(holder.source, element))
        self._name_language(holder)

    def content(self) -> bytes:
        return self._original.edited(self._edits)

    def merged(self, earlier: Self, merge: Merge) -> Self:
        for entry, work in merge.work.items():
            if work.has_targets:
                self._edits += self._their_target(entry.node, earlier.xml, work)
            self._edits += self._their_notes(entry.node.unit, earlier.xml, work)
        root, theirs = self.xml.root, earlier.xml.root.items()
        prefixes = {x: uri for x, uri in theirs if x.startswith("xmlns:") and not root.get(x)}
        self._edits.append(Edit.at(self.xml.with_attributes(root, {}).start, attributes(prefixes)))
        text, encoding = spliced(self.xml.text, self._edits), self._original.encoding
        text = text.encode(encoding, "xmlcharrefreplace").decode(encoding)
        return self.read_back(self._original.encoded(text))

    def _entries(self, part: Node, is_chosen: bool) -> Iterator[Entry]:
        for unit, inherited in _units(part, ChainMap(self.xml.root.attrib)):
            contents = Contents(self.xml, self._original, inherited)
            is_wanted = inherited.get("translate") != "no" or asks_to_translate(unit)
            file = inherited.get("original")
            for i, (node, plain, target, progress, detail) in enumerate(xliff.segments(unit)):
                *_, source = [None, *node.children("source", "seg-source")]
                if source is None or not has_content(source):
                    continue
                slots: list[tuple[Node | None, Masked]] = [(target, contents.masked(source))]
                targets, state = [""], ""
                progress = progress or "initial" * self._is_2
                progress = "" if detail == _SEGMENT_STATE["subState"] else progress
                if target is not None and not _is_to_do(source, target, progress):
                    own = {each.get("mid"): each for each in _marked_segments(source)}
                    marked = [x for x in _marked_segments(target) if x.get("mid") in own]
                    slots = [(x, contents.masked(own[x.get("mid")])) for x in marked] or slots
                    targets = [_content(x) if has_content(x) else "" for x in marked or [target]]
                    state = str([target.get("state"), *map(node.get, _REVIEW)])
                yield Entry(
                    self._original.place(node.line),
                    _Holder(node, unit, part, inherited, source, slots),
                    _content(source if plain is None else plain),
                    [masked.text for _, masked in slots] * (is_chosen and is_wanted),
                    targets,
                    state,
                    label=f"{file}\0{unit.get('id')}\0{i}" if unit.get("id") else "",
                    notes={} if i else {_words(note): "note" for note in _notes_of(unit)},
                )

    def _their_target(self, mine: _Holder, xml: Xml, work: Work) -> Iterator[Edit]:
        theirs, edits = work.like.node, []
        target, own = theirs.node.child("target"), mine.node.child("target")
        review = {name: theirs.node.get(name) for name in _REVIEW}
        if work.is_stale and self._is_2:
            review |= {"state": "initial", "subState": None}
        elif work.is_stale:
            review["approved"] = review["approved"] and "no"
            edits.append(xml.with_attributes(target, {"state": _TARGET_STATE["state"]}))
        elif theirs.source.tag != mine.source.tag == "source":  # a tool has cut it into segments
            yield self._after(mine.source, self._copied(xml, theirs.source))
        text = self._copied(xml, target, *edits)
        yield self.xml.with_attributes(mine.node, review)
        yield self._after(mine.source, text) if own is None else Edit(own.start, own.end, text)
        self._name_language(mine)

    def _their_notes(self, unit: Node, xml: Xml, work: Work) -> Iterator[Edit]:
        theirs = (note for note in _notes_of(work.like.node.unit) if _words(note) in work.notes)
        if not (notes := "".join(self._copied(xml, note) for note in theirs)):
            return
        if before := _notes_of(unit) if self._is_2 else unit.children():
            yield self._after(before[-1], notes)
        else:
            p, first = self.xml.prefix(unit), unit.children("originalData", "segment", "ignorable")
            yield Edit.at(first[0].start, f"<{p}notes>{notes}</{p}notes>")

    def _copied(self, xml: Xml, node: Node, *edits: Edit) -> str:
        """An element of the earlier output, as that spells it."""
        moved = (Edit(start - node.start, end - node.start, new) for start, end, new in edits)
        return self._original.with_line_ends(spliced(xml.text[node.start : node.end], moved))

    def _name_language(self, holder: _Holder) -> None:
        if edit := self._unnamed.pop(holder.part, None):
            self._edits.append(edit)

    def _after(self, node: Node, element: str) -> Edit:
        """With the same indentation."""
        before = self.xml.text[max(node.start - 200, 0) : node.start]
        return Edit.at(node.end, before[len(before.rstrip()) :] + element)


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


def _units(node: Node, outer: ChainMap[str, str]) -> Iterator[tuple[Node, Mapping[str, str]]]:
    """Each with its attributes over those of its ancestors."""
    inherited = outer.new_child(node.attrib)
    if node.tag in xliff.UNITS:
        yield node, inherited
    for child in node.children("file", "body", "group", "bin-unit", *xliff.UNITS):
        yield from _units(child, inherited)


def _is_to_do(source: Node, target: Node, state: str) -> bool:
    """Extraction tools copy the source into a target whose state says so."""
    is_copy = "".join(source.itertext()) == "".join(target.itertext())
    return not has_content(target) or (is_copy and state in _UNTRANSLATED)


def _marked_segments(node: Node) -> list[Node]:
    return [x for x in node.iter("mrk") if isinstance(x, Node) and x.get("mtype") == "seg"]


def _content(node: Node) -> str:
    """However a tool spells its entities and quotes."""
    return (node.text or "") + "".join(tostring(child, "unicode") for child in node)


def _notes_of(unit: Node) -> list[Node]:
    holders = [unit, *unit.children("notes")]
    return [note for each in holders for note in each.children("note", "alt-trans")]


def _words(node: Node) -> str:
    return " ".join("".join(node.itertext()).split())


def _check_size(holder: _Holder, text: str) -> None:
    """Limits in pixels depend on a font, and are not checked."""
    inherited, text = holder.inherited, MARKS.sub("", text)
    sizes = {"char": len(text), "byte": len(text.encode())}
    limits = {inherited.get("size-unit", "pixel"): inherited.get("maxwidth", "")}
    limits["byte"] = inherited.get("maxbytes") or limits.get("byte", "")
    for name, value in holder.unit.items():
        if name.endswith(":sizeRestriction"):  # of 2.x, with a least size before a comma
            limits["char"] = value.rpartition(",")[2]
    for unit, size in sizes.items():
        if limits.get(unit, "").isdecimal() and size > int(limits[unit]):
            raise Untranslatable(
                f"Its output {text!r:.60} is past its limit of {limits[unit]} {unit}s."
            )
