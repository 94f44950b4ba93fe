"""The record of an older run folder, brought to today's form as it is read."""

from typing import Any

TOKENIZER_OPTIONS = ("vocab_size", "source_tokens", "target_tokens", "lowercase", "special_tokens")


def upgraded_record(stored: dict[str, Any]) -> dict[str, Any]:
    """That of version 1, 2 or 3, which has its settings in groups."""
    # Version 2 brought the first of these, and version 3 the others.
    record: dict[str, Any] = {"learn_copying": False, "vary_case": False, "muon": False}
    for name, value in stored.items():
        record |= value if isinstance(value, dict) else {name: value}
    if record.get("decoder") == "ParallelDecoder":  # it recorded only positions that were given
        record.setdefault("decoder.positions", "sinusoidal")
    if "starting_point" not in stored:  # it began in Python, where `compile()` then gave this
        return record | {"plain_adam": True}
    record["from_"], record["lora"] = record.pop("--from"), record.pop("--lora")
    return dict.fromkeys(TOKENIZER_OPTIONS) | record
