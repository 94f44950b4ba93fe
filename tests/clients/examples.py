"""What the tests of all the clients share: texts, and ways to run an example."""

import io
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest
import sentencepiece

import keras_seq2seq as ks
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.text import piece_models
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.subwords import BYTE_CHARACTERS

EXPORT = Path(__file__).parents[2] / "export"
IDS_ONNX = Path(__file__).parents[1] / "samples" / "format-1" / "model.onnx"
HTML = '<img src="x" onerror="document.title=1">'

UNKNOWN_STATUS = max(Status) + 1
WARNINGS = {
    1: "The output hit the length limit.",
    2: "Refused: the text is too long or not UTF-8, an option is invalid, or target_language "
    "is missing or unknown.",
    3: "A variable, tag or glossary term is missing from the output or out of place.",
    4: "A number of the source is missing from the output or changed.",
    5: "The output seems to leave out part of the source.",
    6: "The output repeats itself.",
    7: "The source is longer than any that the summariser was trained on.",
    UNKNOWN_STATUS: f"The output has the unknown status {UNKNOWN_STATUS}.",
}
STATUSES = range(UNKNOWN_STATUS + 1)  # so one that is added to Status must get its words

PAIRS = [
    ("A dog runs in the park.", "Ein Hund rennt im Park."),
    ("Two men are eating a hot dog!", "Zwei Männer essen ein Würstchen!"),
    ("The children play near the water.", "Die Kinder spielen nahe am Wasser."),
    ("Is it 1,000 km to Ölfus... or 10,000?", "狗在公园里跑。🐕"),
] * 3
GLOSSARY = {"dog": "Hund", "hot dog": "Würstchen", "公园": "Park", "picture": HTML}

LINES = [
    *(text for pair in PAIRS[:4] for text in pair),
    "",
    " \t\u00a0\u3000",
    "  Dr. Dog runs.  The DOG eats a hot  dog! Why?",
    "狗在公园里跑。猫不跑！",
    "Hello {dog}, %s is at https://example.com/dog. 🐕",
    "\ufeffa\0b ▁ \ufdd0 </s> <pad>",
]


def trained(kind):
    return ks.Tokenizer.train(PAIRS, source_tokens=kind, target_tokens=kind)


def with_languages():
    tags = ["<2de>", "<2fr>"]
    pairs = [(f"{tag} {source}", target) for tag in tags for source, target in PAIRS]
    return ks.Tokenizer.train(pairs, special_tokens=tags)


def renumbered_unigram():
    """As Marian's are: the network has its own ids, and only some of the pieces."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for pair in PAIRS for text in pair),
        model_writer=model,
        vocab_size=100,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    own = piece_models.own_tokens(model.getvalue())
    tokens = ["</s>", "<unk>", ">>de<<", "ß", "▁foreign", "▁Dog", *own[3::2], "<pad>"]
    vocabulary = piece_models.renumbered(model.getvalue(), tokens, ["</s>", "<pad>"], [">>de<<"])
    side, pad_id = Side(vocabulary, prefix_ids=(2,), suffix_ids=(0,)), len(tokens) - 1
    return ks.Tokenizer(Sides(side, side), pad_id, pad_id, 0)


def byte_pairs():
    merges = [("Ġ", "d"), ("o", "g"), ("Ġd", "og"), (".", "."), ("..", "."), ("Ġ", "Ġ"), ("'", "s")]
    tokens = ["<pad>", "<s>", "</s>", "<unk>", *BYTE_CHARACTERS, *map("".join, merges), "<mask>"]
    side = Side(piece_models.byte_pairs(tokens, merges, "<unk>"), prefix_ids=(1,), suffix_ids=(2,))
    return ks.Tokenizer(Sides(side, side))


TOKENIZERS = {
    **{kind: partial(trained, kind) for kind in ("char", "word", "sentencepiece")},
    "unigram": renumbered_unigram,
    "byte_pairs": byte_pairs,
}


def run(*command, stdin=""):
    """Bytes go both ways, since text mode would rewrite the line ends that a model makes."""
    stdin = stdin if isinstance(stdin, bytes) else stdin.encode()
    done = subprocess.run([*map(str, command)], input=stdin, capture_output=True, timeout=300)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


class Answer(NamedTuple):
    text: str
    status: int
    lost_text: str = ""


def python_answers(path, texts, **options):
    """Each text is searched alone, as the clients do."""
    generator = ks.OnnxGenerator(path, threads=1)
    results = (generator.search([text], **options)[0] for text in texts)
    return [Answer(each.hypotheses[0].text, each.status, each.lost_text) for each in results]


def assert_writes(command, lines, answers):
    """The program writes each answer on a line, and on standard error just what they call for."""
    code, output, errors = run(*command, stdin="\n".join(lines) + "\n")
    assert code == any(each.status == 2 for each in answers), errors
    assert output.split("\n") == [*(re.sub("[\r\n]", " ", each.text) for each in answers), ""]
    notices = ""
    for number, (_, status, lost) in enumerate(answers, 1):
        if status:
            notices += f"Line {number}: {WARNINGS[status]}\n"
        if lost:
            notices += f'Line {number}: The model loses "{lost}".\n'
    assert errors == notices


@contextmanager
def http_server(handler):
    """Yields the address of a server on a free port of this computer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def page_folder():
    """With fresh copies of the files that it shares with the server's page."""
    subprocess.run(["make", "--silent", "-C", EXPORT, "js/form.js", "js/page.css"], check=True)
    return EXPORT / "js"


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not on PATH")


def needs_installed(path, target):
    reason = f"`make -C export {target}` installs what it needs"
    return pytest.mark.skipif(not (EXPORT / path).exists(), reason=reason)
