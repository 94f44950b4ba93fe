"""How much memory a search takes beside the weights. Python and the graphs reckon alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

GIB = 2**30


@dataclass(frozen=True)
class Footprint:
    """Bytes for one row of a batch, for each of the things that the names say."""

    source_position: int
    source_pair: int  # of positions, in self-attention
    hypothesis: int = 0
    sample: int = 0  # more for a hypothesis that is sampled
    output_token: int = 0  # of a hypothesis
    attended_position: int = 0  # of the source, by a hypothesis
    rerun_pair: int = 0  # of positions, if each hypothesis runs the whole model at each step

    def gib(
        self, source: Any, beam: Any, output: Any, sampled: Any, maximum: Callable[..., Any] = max
    ) -> Any:
        """Takes a row's sizes and 1 or 0, as numbers or, with their `maximum`, as float tensors."""
        hypothesis = (
            self.hypothesis
            + self.sample * sampled
            + self.output_token * output
            + self.attended_position * source
            + self.rerun_pair * (source * source + output * output)
        )
        # The search starts once the encoder has freed its attention scores.
        passing = maximum(self.source_pair * source * source, beam * hypothesis)
        return (self.source_position * source + passing) / float(GIB)
