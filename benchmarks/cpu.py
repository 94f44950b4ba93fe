"""What the benchmarks say about the processor."""

import platform
import re
from pathlib import Path

_FILE = Path("/proc/cpuinfo")
_INFO = _FILE.read_text() if _FILE.exists() else ""


def cpu_name():
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)", _INFO, re.MULTILINE))
    name = "{model name} (family {cpu family}, model {model})" if len(fields) == 3 else ""
    return name.format_map(fields) or platform.processor()


def has_bfloat16():
    return "bf16" in _INFO
