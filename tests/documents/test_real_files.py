"""Files from other projects, read back by other tools."""

import csv
import shutil
import subprocess
from xml.etree import ElementTree

import polib
import pytest

FLAGS = pytest.mark.parametrize("flags", [[], ["--overwrite"]])


def passes_msgfmt(path):
    command = ["msgfmt", "--check", "--use-fuzzy", "-o", "-", path]
    return subprocess.run(command, capture_output=True).returncode == 0


@FLAGS
@pytest.mark.parametrize("name", ["af-pootle", "file-POFilter-be", "file-POFilter-multiple2"])
def test_po(translate, corpora, name, flags):
    file = corpora / "formats" / f"{name}.po"
    done = translate("a.po", file.read_bytes(), *flags)
    before, after = polib.pofile(file), polib.pofile(done.path)
    assert done.status == 0 and before.metadata == after.metadata
    for old, new in zip(before, after, strict=True):
        filled = all(old.msgstr_plural.values()) if old.msgid_plural else old.msgstr
        if old.msgid and not old.obsolete and (flags or not filled):
            assert new.fuzzy and (new.msgstr or new.msgstr_plural[1])
            new.msgstr, new.msgstr_plural, new.flags = old.msgstr, old.msgstr_plural, old.flags
        assert str(old) == str(new)
    if shutil.which("msgfmt") and passes_msgfmt(file):
        assert passes_msgfmt(done.path)


def without_targets(path):
    root = ElementTree.parse(path).getroot()
    for element in list(root.iter()):
        for name in ("state", "subState", "approved"):
            element.attrib.pop(name, None)
        for target in element.findall("{*}target"):
            element.remove(target)
    return [(x.tag, x.attrib, x.text, (x.tail or "").strip()) for x in root.iter()]


@FLAGS
@pytest.mark.parametrize(
    "name, empty, filled",
    [
        ("en-xx", 4, 3),
        ("everything-core", 3, 2),
        ("resources-2.0", 1, 2),
        ("states", 0, 8),
        ("validators.de", 0, 116),
    ],
)
def test_xliff(translate, corpora, name, empty, filled, flags):
    file = corpora / "formats" / f"{name}.xlf"
    done = translate("a.xlf", file.read_bytes(), *flags)
    assert without_targets(done.path) == without_targets(file)
    marked = done.text.count("mt-suggestion") + done.text.count("mt:needs-review")
    assert marked == empty + filled * bool(flags)
    assert marked or done.path.read_bytes() == file.read_bytes()


def test_csv(translate, corpora):
    file = corpora / "formats" / "de_DE.csv"
    assert translate("a.csv", file.read_bytes()).path.read_bytes() == file.read_bytes()
    done = translate("a.csv", file.read_bytes(), "--overwrite", "--target", 2)
    lines = zip(file.read_text("utf-8").split("\n"), done.text.split("\n"), strict=True)
    for number, (old, new) in enumerate(lines, start=1):
        if number in done.failed or not old.strip():
            assert old == new
        else:
            before, after = csv.reader([old, new], skipinitialspace=True)
            assert after[0] == before[0] and after[1].upper() == before[0].upper()
    assert len(done.failed) == 5
