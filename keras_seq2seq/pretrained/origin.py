"""What a checkpoint says about itself: its name, its commit and its licence."""

import re

from keras_seq2seq.errors import notify, printable
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.runtime.provenance import Imported

_IN_THE_CACHE = re.compile(r"/models--([^/]+)/snapshots/([0-9a-f]{40})$")


def origin_of(checkpoint: Checkpoint) -> Imported:
    """Says so if its licence forbids commercial use."""
    folder = checkpoint.path("config.json").parent.resolve()
    if cached := _IN_THE_CACHE.search(folder.as_posix()):
        origin = Imported(cached[1].replace("--", "/"), cached[2], _license(checkpoint))
    else:
        origin = Imported(folder.name, None, _license(checkpoint))
    if origin.non_commercial:
        notify(
            printable(f"{origin.checkpoint} has the licence {origin.license}, ")
            + "which is non-commercial. Read it before you ship this model or one made from it."
        )
    return origin


def _license(checkpoint: Checkpoint) -> str | None:
    fields = checkpoint.card
    named = fields.get("license")
    if named == "other":
        named = fields.get("license_name", named)
    names = named if isinstance(named, list) else [named]
    return ", ".join(each for each in names if isinstance(each, str)) or None
