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
