"""The header of a catalogue, and what a template's needs before it can be compiled."""

import re

from keras_seq2seq.corpus.formats import po
from keras_seq2seq.documents.formats.po_strings import field_lines
from keras_seq2seq.documents.original import Edit, Original
from keras_seq2seq.errors import notify
from keras_seq2seq.languages import gettext_plural_rule, same_language

_ENGLISH_RULE = "nplurals=2; plural=(n != 1);"


class Header:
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
            return [Edit(0, 0, original.newline.join(['msgid ""', lines, "", ""]))]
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
            unended = self.text and not self.text.endswith("\n")
            self.text += "\n" * bool(unended) + f"{name}: {value}\n"
