"""What a checkpoint was trained to do, and on how long a source."""

import re

from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.pretrained.family import Family
from keras_seq2seq.pretrained.tokenizer_files import tokenizer_settings
from keras_seq2seq.runtime.tasks import Task, task_of_prefix
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import Tokenizer

# The word itself, or a corpus of summaries.
_SUMMARISER = re.compile(
    r"summar|(?<![a-z])(cnn(dm)?|(x|xl-?|ml|sam|dialog|bill|book)?sum|gigaword)(?![a-z])", re.I
)
_SHORTEST_SUMMARY = 10  # tokens; only a summariser's settings rule out a shorter output
_USUAL_WINDOW = 512
_UNSET = 10**6  # Transformers writes a huge number for a tokenizer without a limit


def task_of(
    checkpoint: Checkpoint, family: Family, tokenizer: Tokenizer, prefix: str, name: str
) -> Task:
    """`task_specific_params` say nothing: T5 and BART list summaries there before any tuning."""
    if (asked := task_of_prefix(prefix)) != Task.MAP:
        return asked
    tag = checkpoint.card.get("pipeline_tag")
    # Before the languages, since mBART is tuned to summarise too.
    if tag == "summarization" or _SUMMARISER.search(name.rpartition("/")[2]):
        return Task.SUMMARIZE
    if family.task == Task.TRANSLATE or Languages.of(tokenizer):
        return Task.TRANSLATE
    if "paraphras" in name.lower():  # the commonest other use of Pegasus
        return Task.MAP
    long_outputs = checkpoint.generation_config.get("min_length", 0) >= _SHORTEST_SUMMARY
    return Task.SUMMARIZE if long_outputs else family.task


def beam_for(checkpoint: Checkpoint, prefix: str) -> int | None:
    """That which T5's config gives for the prefix. Greedily, t5-small makes some sentences up."""
    if "num_beams" in checkpoint.generation_config:
        return None
    tasks = (checkpoint.config.get("task_specific_params") or {}).values()
    own = (x for x in tasks if prefix.strip() and x.get("prefix", "").strip() == prefix.strip())
    return next((each.get("num_beams") for each in own), None)


def window_of(checkpoint: Checkpoint) -> int:
    stated = (
        checkpoint.config.get("n_positions"),
        checkpoint.config.get("max_position_embeddings"),
        tokenizer_settings(checkpoint).get("model_max_length"),
    )
    return min((n for n in stated if isinstance(n, int) and 0 < n < _UNSET), default=_USUAL_WINDOW)
