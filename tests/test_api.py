"""docs/api.md lists the whole public interface, with the signatures that the code has."""

import inspect
import re
from operator import attrgetter

import pytest

import keras_seq2seq as ks
from keras_seq2seq.runtime.options import OPTIONS
from tests.basics import ROOT

pytestmark = pytest.mark.tensorflow

PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
LISTED = {
    name: arguments
    for name, arguments in re.findall(r"`([\w.]+)(\(.*?\))?`", PAGE)
    if name.partition(".")[0] in ks.__all__ and (arguments or f"`{name}(" not in PAGE)
}


def bare(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [(each.name, each.kind, each.default) for each in parameters if each.name != "self"]
    if [name for name, *_ in bare[-len(OPTIONS) :]] == list(OPTIONS):  # the page has **options
        return [*bare[: -len(OPTIONS)], "**"]
    return ["**" if each[1] == inspect.Parameter.VAR_KEYWORD else each for each in bare]


@pytest.mark.parametrize("name", [name for name, arguments in LISTED.items() if arguments])
def test_a_listed_signature_is_the_real_one(name):
    assert bare(attrgetter(name)(ks)) == bare(eval(f"lambda {LISTED[name][1:-1]}: None"))


def test_the_package_shows_no_other_names():
    assert {name for name in dir(ks) if not name.startswith("__")} == set(ks.__all__)


def test_the_two_transformer_stacks_take_the_same_arguments():
    assert bare(ks.TransformerDecoder) == bare(ks.TransformerEncoder)


@pytest.mark.parametrize("name", ks.__all__)
def test_a_class_offers_nothing_that_is_not_listed(name):
    assert name in LISTED
    bases = getattr(getattr(ks, name), "__mro__", ())
    ours = [base for base in bases if base.__module__.startswith("keras_seq2seq")]
    offered = {member for base in ours for member in dir(base) if not member.startswith("_")}
    offered -= {member for base in bases if base not in ours for member in dir(base)}
    assert [m for m in offered if not any(f"{b.__name__}.{m}" in LISTED for b in ours)] == []


def test_listed_attributes_exist(tmp_path):
    pairs = [("ab", "ba")]
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")
    model = ks.Seq2Seq(ks.TransformerEncoder(1, 8), ks.TransformerDecoder(1, 8), tokenizer)
    run = ks.Run(tmp_path, model, pairs, hold_out=0)
    made = {"Tokenizer": tokenizer, "Seq2Seq": model, "Run": run}
    members = [name.split(".") for name in LISTED if "." in name]
    assert [m for c, m in members if not hasattr(made.get(c, getattr(ks, c)), m)] == []
