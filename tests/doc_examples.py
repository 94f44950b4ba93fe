"""Runs a page's Python examples as they are printed, but with one layer and one epoch."""

import re

from tests.basics import ROOT

_SHORTER = {r"num_layers=\d+": "num_layers=1", r"epochs=\d+": "epochs=1", r"coder\(\)": "coder(1)"}


def code_blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_examples(page, changes=None, **names):
    """Returns the names that they leave behind."""
    for number, code in enumerate(code_blocks(page, "python"), start=1):
        for pattern, replacement in (_SHORTER | (changes or {})).items():
            code = re.sub(pattern, replacement, code)
        exec(compile(code, f"{page}, example {number}", "exec"), names)
    return names
