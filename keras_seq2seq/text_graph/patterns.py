"""`Patterns`, compiled to an automaton, and the spans that they find."""

from functools import cache
from typing import Any

import interegular
import numpy as np
import regex
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import Patterns
from keras_seq2seq.text.spans import SPANS, SpanKind
from keras_seq2seq.text_graph.automaton import Automaton, Matches
from keras_seq2seq.text_graph.characters import CharacterTable, members
from keras_seq2seq.text_graph.stream import END, Stream

# A class, an escape or a plain character. What it skips is the structure of the expression.
_ATOM = regex.compile(
    r"(?:\(\?:|\{[0-9,]+\}|[()|*+?])(*SKIP)(*FAIL)|(\[(?:\\.|(?1)|[^\]\\])*\])|\\p\{[^}]*\}|\\.|.",
    regex.DOTALL,
)
_FIRST_SYMBOL = 0x100  # as characters, the symbols are then letters that need no escape


def find(patterns: Patterns, texts: Stream) -> Matches:
    # A match takes in the character on each side, and so starts one place early.
    starts, ends, kinds = _automaton(patterns).longest(Stream(tf.concat([[END], texts.symbols], 0)))
    return Matches(starts, ends - 2, kinds).leftmost(texts.size)


def kinds(patterns: Patterns, texts: Stream) -> Tensor:
    return find(patterns, texts).covered(texts.size)


@cache
def _automaton(patterns: Patterns) -> Automaton:
    """`interegular` knows no Unicode classes, so it is given a small alphabet: one symbol for each
    set of characters that no rule tells apart.
    """
    rules = patterns.rules
    atoms = {match[0] for rule in rules for match in _ATOM.finditer(rule.body)}
    atoms |= {each for rule in rules for each in (rule.not_before, rule.not_after) if each}
    symbols, meanings = _alphabet(sorted(atoms))
    everything = set(range(1, symbols.max() + 1))

    def spelt(own: set[int]) -> str:
        return "[" + "".join(chr(_FIRST_SYMBOL + each) for each in sorted(own)) + "]"

    machines = [
        interegular.parse_pattern(
            spelt(everything - meanings.get(rule.not_before, set()))
            + f"(?:{_ATOM.sub(lambda atom: spelt(meanings[atom[0]]), rule.body)})"
            + spelt(everything - meanings.get(rule.not_after, set()))
        ).to_fsm()
        for rule in rules
    ]
    keys = [{i: each.alphabet[chr(_FIRST_SYMBOL + i)] for i in everything} for each in machines]
    live = [set(filter(each.islive, each.states)) for each in machines]

    # A state is that of each rule that can still match.
    def moves(state: Any) -> dict[int, Any]:
        following = {
            symbol: tuple(
                (i, to)
                for i, own in state
                if (to := machines[i].map.get(own, {}).get(keys[i][symbol])) in live[i]
            )
            for symbol in sorted(everything)
        }
        return {symbol: each for symbol, each in following.items() if each}

    def kind(state: Any) -> int:
        return next((rules[i].kind for i, own in state if own in machines[i].finals), 0)

    start = tuple((i, each.initial) for i, each in enumerate(machines))
    return Automaton(start, moves, kind, CharacterTable(symbols))


def _alphabet(atoms: list[str]) -> tuple[np.ndarray, dict[str, set[int]]]:
    """Each code point's symbol, counted from 1, and each atom's symbols. `END` is in no atom."""
    edges = {atom: np.flatnonzero(np.diff(members(atom), prepend=False)) for atom in atoms}
    firsts = np.unique(np.concatenate([[0, END], *edges.values()]))
    inside = np.array([np.searchsorted(edges[atom], firsts, "right") % 2 for atom in atoms])
    # The last row keeps `END` apart from the characters that are in no atom.
    _, numbers = np.unique(np.vstack([inside, firsts == END]), axis=1, return_inverse=True)
    numbers = numbers.reshape(-1) + 1
    meanings = {
        atom: set(numbers[row > 0].tolist()) for atom, row in zip(atoms, inside, strict=True)
    }
    return np.repeat(numbers, np.diff(firsts, append=END + 1)), meanings


def span_kinds(texts: Stream) -> Tensor:
    found = kinds(SPANS, texts)
    return tf.where(is_kind(found, SpanKind.PROSE), 0, found)


def is_kind(kinds: Tensor, kind: int) -> Tensor:
    return tf.equal(kinds, int(kind))
