"""What a model is for. That decides how its text is handled, and what its outputs must hold."""

from enum import StrEnum


class Task(StrEnum):
    TRANSLATE = "translate"  # its output says everything in its source
    SUMMARIZE = "summarize"  # its output says some of it
    TRANSCRIBE = "transcribe"  # its sources are vectors
    MAP = "map"  # any other string to a string, such as a date or a spelling

    @property
    def defaults(self) -> dict[str, bool]:
        """The search options that follow from it, unless they are given."""
        return {
            "split_sentences": self == Task.TRANSLATE,
            "protect": self in (Task.TRANSLATE, Task.SUMMARIZE),
        }


PREFIX_STARTS = {Task.TRANSLATE: "translate", Task.SUMMARIZE: "summar"}


def task_of_prefix(prefix: str) -> Task:
    """What a prefix asks of T5."""
    asked = prefix.lower().lstrip()
    return next((task for task, x in PREFIX_STARTS.items() if asked.startswith(x)), Task.MAP)
