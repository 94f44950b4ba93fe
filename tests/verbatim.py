"""Sources with what `protect` must keep of them."""

import json
import re
from pathlib import Path

_LINES = Path(__file__).with_name("inputs").joinpath("verbatim.jsonl").read_bytes().splitlines()
CASES = list(map(json.loads, _LINES))
SOURCES = [case["source"] for case in CASES]


def assert_all_kept(outputs):
    for case, output in zip(CASES, outputs, strict=True):
        found = re.findall("|".join(map(re.escape, case["keep"])), output)
        assert sorted(found) == sorted(case["keep"]), output
        if case.get("ordered") or case.get("nested"):
            assert found == case["keep"], output


# For t5-small with no options. `digits`: the output has the source's, in order. `holds`: it matches
# each expression. `words`: it has at least that many.
_LINES = Path(__file__).with_name("inputs").joinpath("defaults.jsonl").read_bytes().splitlines()
DEFAULT_CASES = list(map(json.loads, _LINES))
DEFAULT_SOURCES = [case["source"] for case in DEFAULT_CASES]


def assert_right_by_default(outputs):
    for case, output in zip(DEFAULT_CASES, outputs, strict=True):
        if case.get("digits"):
            assert re.findall(r"\d", output) == re.findall(r"\d", case["source"]), output
        assert all(re.search(each, output) for each in case.get("holds", ())), output
        assert "click" not in output  # t5-small gives up if it is shown the emoji's stand-in
        assert len(output.split()) >= case.get("words", 0), output
