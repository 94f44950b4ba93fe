"""What a run writes for people: its history, and a README in the form of the Hub's model card."""

import csv
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.file_names import CARD_FILE, CURVE_FILE, HISTORY_FILE
from keras_seq2seq.plotting.learning_curve import plot_learning_curve
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.provenance import Imported
from keras_seq2seq.runtime.summary import summary_lines, summary_of

# The Hub refuses a card with a licence that it does not list. These are on its list.
_LISTED_LICENSE = r"apache-2\.0|mit|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0"
_SEAL = "<!-- Training rewrites this file only while nobody has edited it. {} -->\n"
_TEXT = """\
---
{front_matter}---

# An encoder-decoder for keras-seq2seq

To use it, give this folder, or `hf://OWNER/NAME` once it is on the Hugging Face Hub:

```sh
keras-seq2seq generate FOLDER < sources.txt
```

## What it is

```text
{summary}
```

Any scores are from greedy search on the pairs that chose the best epoch, and not from a test set.

"""


def write_model_card(folder: Path, manifest: Manifest) -> None:
    """A README that the user has written or edited stays as it is."""
    path = folder / CARD_FILE
    if os.path.lexists(path) and not _is_untouched(path):
        return
    fields = {"library_name": "keras-seq2seq", "tags": ["keras", "text2text-generation"]}
    text = _TEXT.format(
        front_matter=yaml.safe_dump(fields | _inherited(manifest.provenance.imported)),
        summary="\n".join(summary_lines(summary_of(manifest))),  # no line can close the fence
    )
    with atomic_path(path) as draft:
        draft.write_text(_sealed(text), encoding="utf-8")


def _inherited(origin: Imported | None) -> dict[str, Any]:
    fields = {}
    if origin and origin.revision and re.fullmatch(r"[\w.-]+/[\w.-]+", origin.checkpoint):
        fields["base_model"] = origin.checkpoint
    if origin and origin.license:
        listed = re.fullmatch(_LISTED_LICENSE, origin.license)
        name = re.sub("[^a-z0-9.]+", "-", origin.license.lower())
        fields |= {"license": name} if listed else {"license": "other", "license_name": name}
    return fields


def _sealed(text: str) -> str:
    return text + _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:16])


def _is_untouched(path: Path) -> bool:
    try:
        card = path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        return False
    return card == _sealed(card.rpartition("<!--")[0])


def write_history(folder: Path, rows: Sequence[dict[str, float]]) -> None:
    with atomic_path(folder / HISTORY_FILE) as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    with atomic_path(folder / CURVE_FILE) as draft:
        plot_learning_curve(rows).savefig(draft, dpi=120)
