"""gettext catalogues and templates. polib and Babel would wrap every entry anew."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import po
from keras_seq2seq.corpus.lines import TextFile
from keras_seq2seq.corpus.places import Place
from keras_seq2seq.documents.document import Document, Entry, Job, Merge, Work, encodable
from keras_seq2seq.documents.formats.po_header import Header
from keras_seq2seq.documents.formats.po_strings import Msgid, field_lines
from keras_seq2seq.documents.original import Edit, Original, spliced
from keras_seq2seq.errors import notify
from keras_seq2seq.text.spans import spans_in

_COMMENT = re.compile(r"\s*#(?![.:,|~])")  # a translator's
# A word that sets something, such as "on" or "ltr", and is no text.
_SETTING = re.compile(r"(?i)\bon(?: or |/)off\b|\b(?:do not|don[’']t) translate(?: it| this)?\b")
_SETTINGS = {"ltr", "default:LTR", "translator-credits", "calendar:MY", "calendar:week_start:0"}


class _Message(NamedTuple):
    entry: po.Entry
    first: int  # the line after the entry before
    last: int
    msgids: dict[str, Msgid]  # by the keyword of each form


class Po(Document):
    def __init__(self, file: DataFile, job: Job) -> None:
        super().__init__(file, job)
        decoded = TextFile(file, job.reading.encoding, po.CHARSET)
        self.original = Original(file, decoded)
        entries = list(po.entries(decoded))
        live = [entry for entry in entries if "#~" not in entry.marks]
        self.languages = po.declared_languages(file, job.reading)
        header = Header(self.original, next((each for each in live if each.is_header), None))
        if not any(_is_translated(entry) for entry in live if entry["msgid"]):
            has_plurals = any("msgid_plural" in entry.fields for entry in live)
            header.complete(job.language(self.languages[1]), has_plurals)
        self.edits = header.edits()
        count = re.search(
            r"nplurals\s*=\s*([1-9]\d?)\b", po.header_value(header.text, "Plural-Forms")
        )
        self._plurals = int(count[1]) if count else None
        self._form_by_count = po.forms_by_count(header.text, header.place) or [1, 0, 1]
        self.entries, self.header_end, self.last = [], 0, 0
        for entry in entries:
            first, self.last = self.last + 1, max(last for _, last in entry.lines.values())
            if not entry.is_header:
                self.entries.append(self._entry(entry, first))
            elif not self.entries:
                self.header_end = self.original.end(self.last)

    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        original, (message, _, last, msgids) = self.original, entry.node
        edits, end = [], original.end(last)
        if "fuzzy" not in message.marks and any(outputs.values()):
            edits.append(_fuzzy(original, message))
        for i, (keyword, msgid) in enumerate(msgids.items()):
            if i in outputs:
                text = "" if (output := outputs[i]) is None else msgid.msgstr(output)
                lines = original.newline.join(field_lines(keyword, encodable(text, original)))
                bounds = original.lines(*message.lines[keyword]) if keyword in message.lines else ()
                edits.append(
                    Edit(*bounds, lines) if bounds else Edit(end, end, original.newline + lines)
                )
        for keyword, (first, last) in message.lines.items():  # forms that the rule does not have
            is_surplus = keyword.startswith("msgstr") and keyword not in msgids
            if is_surplus and (self.job.overwrite or not message[keyword]):
                edits.append(Edit(original.end(first - 1), original.end(last), ""))
        self.edits += edits

    def content(self) -> bytes:
        return self.original.edited(self.edits)

    def merged(self, earlier: Self, merge: Merge) -> Self:
        """As msgmerge does: the header is the catalogue's, and an orphan becomes obsolete."""
        owner = earlier if earlier.header_end else self
        original = owner.original
        blocks = [[spliced(original.text[: owner.header_end], owner.edits).strip()]]
        for entry in self.entries:
            work = merge.work.get(entry)
            blocks.append(earlier.joined(self.lines(entry), work) if work else self.lines(entry))
        # gettext refuses a msgid twice, even if one is obsolete.
        taken = {entry.key.rpartition("\0")[0] for entry in self.entries}
        homeless = {x: None for x in merge.orphans if x.key.rpartition("\0")[0] in taken}
        for entry in (each for each in merge.orphans if each not in homeless):
            blocks.append(_obsolete(earlier.lines(entry)))
        blocks.append([original.text[original.end(owner.last or 1) :].strip()])
        text = "\n\n".join("\n".join(block) for block in blocks if any(block)) + "\n"
        merged = self.read_back(original.encoded(original.with_line_ends(text)))
        merged.homeless = list(homeless)
        return merged

    def _entry(self, entry: po.Entry, first: int) -> Entry:
        is_plural = "msgid_plural" in entry.fields
        fields = self._plural_sources(entry) if is_plural else {"msgstr": "msgid"}
        msgids = {x: Msgid(entry[field], entry.marks) for x, field in fields.items()}
        context = entry["msgctxt"] if "msgctxt" in entry.fields else "\4"
        found = Entry(
            Place(self.original.name, "line", entry.line),
            _Message(entry, first, self.last, msgids),
            source=f"{entry['msgid']}\0{entry['msgid_plural']}",
            sources=[each.source for each in msgids.values()],
            targets=[entry[keyword] for keyword in msgids],
            state="fuzzy" * ("fuzzy" in entry.marks),
            key=f"{context}\0{entry['msgid']}\0{is_plural}",
        )
        lines = self.lines(found)
        if comments := "\n".join(filter(_COMMENT.match, lines)):
            found.notes["comment"] = comments
        if "#~" in entry.marks or not entry["msgid"]:
            found.sources = ()
        elif _is_setting(entry, lines) and (self.job.overwrite or not _is_translated(entry)):
            found.sources = ()
            notify(f"{found.place} is left for a person: {entry['msgid']!r} is a setting.")
        return found

    def _plural_sources(self, entry: po.Entry) -> dict[str, str]:
        """The field from which each form is translated."""
        count = self._plurals or max(sum(x.startswith("msgstr[") for x in entry.fields), 2)
        sources, one = ["msgid_plural"] * count, self._form_by_count[1]
        # In Russian the form for 1 serves 21 too, so "One file" would not do for it.
        counts_too = spans_in(entry["msgid"]) == spans_in(entry["msgid_plural"])
        if one < count > 1 and (counts_too or self._form_by_count.count(one) == 1):
            sources[one] = "msgid"
        return {f"msgstr[{form}]": source for form, source in enumerate(sources)}

    def lines(self, entry: Entry) -> list[str]:
        numbers = range(entry.node.first, entry.node.last + 1)
        lines = (self.original.text[slice(*self.original.lines(x, x))] for x in numbers)
        return [line for line in lines if line.strip()]

    def joined(self, template: list[str], work: Work) -> list[str]:
        """The template's lines for an entry, with the work from this catalogue."""
        lines, theirs = _by_kind(template), _by_kind(self.lines(work.entry))
        if "comment" in work.notes:
            lines["#"] = theirs["#"]
        if work.has_targets:
            own, added = (re.findall(r"[^\s,#][^,]*", ",".join(x["#,"])) for x in (lines, theirs))
            flags = list(dict.fromkeys(own + [x for x in added if not x.endswith("-format")]))
            flags = ["fuzzy"] * bool(work.entry.state or work.is_stale) + [
                each for each in flags if each not in ("fuzzy", "")
            ]
            lines["#,"] = [f"#, {', '.join(flags)}"] * bool(flags)
            lines["#|"], lines["msgstr"] = theirs["#|"], theirs["msgstr"]
        joined = [line for each in lines.values() for line in each]
        return _obsolete(joined) if template[-1].startswith("#~") else joined


def _by_kind(lines: list[str]) -> dict[str, list[str]]:
    """In gettext's order, and without the marks of an obsolete entry."""
    found: dict[str, list[str]] = {x: [] for x in ("#", "#.", "#,", "#|", "msgid", "msgstr")}
    keyword = "msgid"
    for line in (re.sub(r"^#~(?:(\|)|\s*)", lambda x: "#|" * bool(x[1]), y.strip()) for y in lines):
        keyword = "msgstr" if line.startswith("msgstr") else keyword
        kind = "#" if _COMMENT.match(line) else line[:2].replace(":", ".")
        found[kind if line.startswith("#") and kind in found else keyword].append(line)
    return found


def _obsolete(lines: list[str]) -> list[str]:
    kept = (line.strip() for line in lines if not line.startswith("#:"))
    return [re.sub(r"^#\|", "#~|", x) if x.startswith("#") else f"#~ {x}" for x in kept]


def _is_translated(entry: po.Entry) -> bool:
    return any(entry[keyword] for keyword in entry.fields if keyword.startswith("msgstr"))


def _is_setting(entry: po.Entry, lines: list[str]) -> bool:
    advice = " ".join([entry["msgctxt"], *(line for line in lines if line.startswith("#."))])
    asked = (found := _SETTING.search(advice)) and (
        found[0][0] in "dD" or entry["msgid"] in "on off"
    )
    return entry["msgid"] in _SETTINGS or bool(asked and re.fullmatch(r"[\w:-]+", entry["msgid"]))


def _fuzzy(original: Original, entry: po.Entry) -> Edit:
    if not entry.flags_line:
        start = original.start(entry.body_line)
        return Edit(start, start, f"#, fuzzy{original.newline}")
    start, end = original.lines(entry.flags_line, entry.flags_line)
    start = original.text.index(",", start) + 1
    return Edit(start, start, " fuzzy," if original.text[start:end].strip() else " fuzzy")
