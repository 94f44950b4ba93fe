"""XML elements that know where they stand, so that a file can be edited in place.

A serialiser would change quotes, entities, line ends and the order of namespaces.
"""

import re
from collections.abc import Mapping
from typing import cast
from xml.sax.saxutils import quoteattr

from keras_seq2seq.corpus.formats.markup import Node, elements
from keras_seq2seq.documents.original import Edit

_ATTRIBUTE = r"""(\s+)([^\s=]+)\s*=\s*("[^"]*"|'[^']*')"""
_START_TAG = re.compile(rf"<([^\s/>]+)(?:{_ATTRIBUTE})*+(?P<closing>\s*/?>)")


class Xml:
    def __init__(self, name: str, text: str, root: str) -> None:
        (found,) = elements(name, [text], {root}, root)
        self.text, self.root = text, found.element
        self._bytes, self._byte = text.lstrip().encode(), 0
        self._character = len(text) - len(text.lstrip())  # where that byte is
        self._locate(self.root)

    def prefix(self, node: Node) -> str:
        """That of its namespace, with the colon."""
        return self._start_tag(node)[1].removesuffix(node.tag)

    def with_attributes(self, node: Node, values: Mapping[str, str | None]) -> Edit:
        """Sets those attributes, and removes those that are None."""
        tag, added = self._start_tag(node), dict(values)

        def changed(old: re.Match[str]) -> str:
            if old[2] not in added:
                return old[0]
            value = added.pop(old[2])
            return "" if value is None else f"{old[1]}{old[2]}={quoteattr(value)}"

        kept = re.sub(_ATTRIBUTE, changed, self.text[tag.end(1) : tag.start("closing")])
        return Edit(tag.end(1), tag.start("closing"), kept + attributes(added))

    def with_content(self, node: Node, content: str) -> Edit:
        if node.content_start < node.end:
            return Edit(node.content_start, node.content_end, content)
        tag = self._start_tag(node)
        return Edit(tag.start("closing"), node.end, f">{content}</{tag[1]}>")

    def _locate(self, node: Node) -> None:
        """Gives it and all inside it their offsets, in characters."""
        node.start = self._offset(node.start)
        node.content_start = self._start_tag(node).end()
        for child in node.children():
            self._locate(child)
        if self.text.endswith("/>", 0, node.content_start):
            node.content_end = node.end = node.content_start
        else:
            node.content_end = self._offset(node.content_end)
            node.end = self.text.index(">", node.content_end) + 1

    def _offset(self, byte: int) -> int:
        self._character += len(self._bytes[self._byte : byte].decode())
        self._byte = byte
        return self._character

    def _start_tag(self, node: Node) -> re.Match[str]:
        return cast(re.Match[str], _START_TAG.match(self.text, node.start))


def attributes(values: Mapping[str, str | None]) -> str:
    return "".join(f" {name}={quoteattr(x)}" for name, x in values.items() if x is not None)
