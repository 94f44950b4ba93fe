"""gettext catalogues and templates. polib and Babel would wrap every entry anew."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.formats import po
from keras_seq2seq.documents.document import Document, Entry, Job, Merge, Work, encodable
from keras_seq2seq.documents.formats.po_strings import Msgid, field_lines
from keras_seq2seq.documents.original import Edit, Original, spliced
from keras_seq2seq.errors import notify
from keras_seq2seq.languages import gettext_plural_rule, same_language
from keras_seq2seq.text.spans import spans_in

_COMMENT = re.compile(r"\s*#(?![.:,|~])")  # a translator's
# A word that sets something, such as "on" or "ltr", and is no text.
_SETTING = re.compile(r"(?i)\bon(?: or |/)off\b|\b(?:do not|don[’']t) translate(?: it| this)?\b")
_SETTINGS = {"ltr", "default:LTR", "translator-credits", "calendar:MY", "calendar:week_start:0"}
_PLURAL_COUNT = re.compile(r"nplurals\s*=\s*([1-9]\d?)\b")
_ENGLISH_RULE = "nplurals=2; plural=(n != 1);"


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
        header = _Header(self.original, next((each for each in live if each.is_header), None))
        if not any(_is_translated(entry) for entry in live if entry["msgid"]):
            has_plurals = any("msgid_plural" in entry.fields for entry in live)
            header.complete(job.language(self.languages[1]), has_plurals)
        self.edits = header.edits()
        count = _PLURAL_COUNT.search(po.header_value(header.text, "Plural-Forms"))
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
        edits = []
        if "fuzzy" not in message.marks and any(outputs.values()):
            edits.append(_fuzzy(original, message))
        for i, (keyword, msgid) in enumerate(msgids.items()):
            if i not in outputs:
                continue
            text = "" if (output := outputs[i]) is None else msgid.msgstr(output)
            field = original.newline.join(field_lines(keyword, encodable(text, original)))
            if keyword in message.lines:
                edits.append(Edit(*original.lines(*message.lines[keyword]), field))
            else:
                edits.append(Edit.at(original.end(last), original.newline + field))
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
        for orphan in merge.orphans:
            if orphan.key.rpartition("\0")[0] not in taken:
                merge.placed.add(orphan)
                blocks.append(_obsolete(earlier.lines(orphan)))
        blocks.append([original.text[original.end(owner.last or 1) :].strip()])
        text = "\n\n".join("\n".join(block) for block in blocks if any(block)) + "\n"
        return self.read_back(original.encoded(original.with_line_ends(text)))

    def _entry(self, entry: po.Entry, first: int) -> Entry:
        is_plural = "msgid_plural" in entry.fields
        fields = self._plural_sources(entry) if is_plural else {"msgstr": "msgid"}
        msgids = {form: Msgid(entry[field], entry.marks) for form, field in fields.items()}
        context = entry["msgctxt"] if "msgctxt" in entry.fields else "\4"
        found = Entry(
            self.original.place(entry.line),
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
        lines = map(self.original.line, range(entry.node.first, entry.node.last + 1))
        return [line for line in lines if line.strip()]

    def joined(self, template: list[str], work: Work) -> list[str]:
        """The template's lines for an entry, with the work from this catalogue."""
        lines, theirs = _by_kind(template), _by_kind(self.lines(work.like))
        if "comment" in work.notes:
            lines["#"] = theirs["#"]
        if work.has_targets:
            flags = _flags(lines) + [x for x in _flags(theirs) if not x.endswith("-format")]
            flags = ["fuzzy", *flags] if work.like.state or work.is_stale else flags
            lines["#,"] = [f"#, {', '.join(dict.fromkeys(flags))}"] if flags else []
            lines["#|"], lines["msgstr"] = theirs["#|"], theirs["msgstr"]
        joined = [line for each in lines.values() for line in each]
        return _obsolete(joined) if template[-1].startswith("#~") else joined


def _by_kind(lines: list[str]) -> dict[str, list[str]]:
    """In gettext's order, and without the marks of an obsolete entry."""
    found: dict[str, list[str]] = {x: [] for x in ("#", "#.", "#,", "#|", "msgid", "msgstr")}
    keyword = "msgid"
    for line in lines:
        line = re.sub(r"^#~\|", "#|", line.strip()).removeprefix("#~").lstrip()
        keyword = "msgstr" if line.startswith("msgstr") else keyword
        kind = "#" if _COMMENT.match(line) else line[:2].replace(":", ".")
        found[kind if line.startswith("#") and kind in found else keyword].append(line)
    return found


def _flags(lines: dict[str, list[str]]) -> list[str]:
    return [flag for flag in re.findall(r"[^\s,#][^,]*", ",".join(lines["#,"])) if flag != "fuzzy"]


def _obsolete(lines: list[str]) -> list[str]:
    kept = (line.strip() for line in lines if not line.startswith("#:"))
    return [re.sub(r"^#\|", "#~|", line) if line[0] == "#" else f"#~ {line}" for line in kept]


def _is_translated(entry: po.Entry) -> bool:
    return any(entry[keyword] for keyword in entry.fields if keyword.startswith("msgstr"))


def _is_setting(entry: po.Entry, lines: list[str]) -> bool:
    advice = " ".join([entry["msgctxt"], *(line for line in lines if line.startswith("#."))])
    msgid, found = entry["msgid"], _SETTING.search(advice)
    is_asked = found and (found[0][0] in "dD" or msgid in "on off")
    return msgid in _SETTINGS or bool(is_asked and re.fullmatch(r"[\w:-]+", msgid))


def _fuzzy(original: Original, entry: po.Entry) -> Edit:
    if not entry.flags_line:
        return Edit.at(original.start(entry.body_line), f"#, fuzzy{original.newline}")
    start, end = original.lines(entry.flags_line, entry.flags_line)
    start = original.text.index(",", start) + 1
    return Edit.at(start, " fuzzy," if original.text[start:end].strip() else " fuzzy")


class _Header:
    """A template's needs some values before the catalogue can be compiled."""

    def __init__(self, original: Original, entry: po.Entry | None) -> None:
        self._original, self._entry = original, entry
        self.text = self._stored = entry["msgstr"] if entry else ""
        self.place = f"{original.name}, line {entry.line if entry else 1}"
        self._is_template = "charset=CHARSET" in self.text
        if self._is_template:
            self._set_charset()

    def complete(self, language: str, has_plurals: bool) -> None:
        """Fills in what a catalogue without any translation has left open, as msginit does."""
        self._is_template = True
        declared = po.header_value(self.text, "Language").replace("LANGUAGE", "")
        is_other = bool(language and declared) and not same_language(declared, language)
        if is_other or (language and not declared):
            self._set("Language", language.replace("-", "_"))
        if self._original.encoding == "ascii":  # as msginit leaves it; no byte of it changes
            self._original.encoding = "utf-8"
            self._set_charset()
        elif "charset=" not in self.text:
            self._set_charset()
        rule = po.header_value(self.text, "Plural-Forms")
        if "INTEGER" in rule or (is_other and rule) or (has_plurals and not rule):
            known = gettext_plural_rule(language)
            if not known:
                notify(
                    f"{self._original.name} has no plural rule, and none is known for "
                    f"{language or 'its language'}, so it gets that of English. "
                    "See --target-language."
                )
            self._set("Plural-Forms", known or _ENGLISH_RULE)

    def edits(self) -> list[Edit]:
        original, entry = self._original, self._entry
        if self.text == self._stored:
            return []
        lines = original.newline.join(field_lines("msgstr", self.text, wrap=False))
        if entry is None or "msgstr" not in entry.lines:
            return [Edit.at(0, original.newline.join(['msgid ""', lines, "", ""]))]
        edits = [Edit(*original.lines(*entry.lines["msgstr"]), lines)]
        if self._is_template and entry.marks == {"fuzzy"}:  # Babel compiles no such catalogue
            line = entry.flags_line
            edits.append(Edit(original.start(line), original.start(line + 1), ""))
        return edits

    def _set_charset(self) -> None:
        encoding = self._original.encoding
        name = encoding.upper().replace("ISO8859", "ISO-8859").replace("EUC_", "EUC-")
        self._set("Content-Type", f"text/plain; charset={name}")

    def _set(self, name: str, value: str) -> None:
        self.text, found = re.subn(rf"(?im)^{name}:.*", lambda _: f"{name}: {value}", self.text)
        if not found:
            ended = self.text and self.text.removesuffix("\n") + "\n"
            self.text = f"{ended}{name}: {value}\n"
