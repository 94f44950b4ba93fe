"""The manual's examples run, its commands parse and its links lead somewhere.

The examples of pretrained.md, speech.md and extending.md run beside their subjects' tests, and
test_tutorial.py follows tutorial.md.
"""

import contextlib
import gzip
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

import keras_seq2seq as ks
from keras_seq2seq.cli import _parser
from keras_seq2seq.models.presets import TRANSFORMER_SIZES
from tests.basics import ROOT
from tests.corpus.writers import tmx, tu
from tests.doc_examples import code_blocks, run_examples

pytestmark = pytest.mark.filterwarnings("ignore::keras_seq2seq.errors.Notice")

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
PAIRS = [
    ("A dog runs.", "Ein Hund rennt."),
    ("The cat sits.", "Die Katze sitzt."),
    ("A bird sings.", "Ein Vogel singt."),
]


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    """The names that the README's example leaves. The other pages go on in its folder."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("docs")):
        for name in "train", "val":
            for language, texts in zip(["en", "de"], zip(*PAIRS, strict=True), strict=True):
                (folder / f"{name}.{language}").write_text("\n".join(texts) + "\n")
        names = run_examples("README.md", {r'(ks.export_\w+\(.*")\)': r"\1, text=False)"})
        yield {name: names[name] for name in ("ks", "pairs", "tokenizer", "model")}


@pytest.fixture(autouse=True)
def one_layer(monkeypatch):
    monkeypatch.setitem(TRANSFORMER_SIZES["tiny"], "num_layers", 1)


def test_the_readme_and_export_md_give_the_model_s_output(
    readme, dates_run, tmp_path, monkeypatch, capsys
):
    """The demo's files stand for those that take text."""
    shutil.copy("model.onnx", tmp_path / "ids.onnx")
    monkeypatch.chdir(tmp_path)
    shutil.copy(dates_run[0] / "model.onnx", "en-de.onnx")
    shutil.copytree(dates_run[0] / "saved_model", "serving/1")
    served = run_examples("docs/export.md", **readme)["model"].generate_text(["A dog runs."])
    (by_text,) = ks.OnnxGenerator("en-de.onnx").generate(["A dog runs."])
    (by_ids,) = readme["model"].generate(["A dog runs."])
    assert capsys.readouterr().out == f"{by_text}\n{by_ids}\n"
    assert served["text"][0, 0].numpy().decode() == by_text != ""


@pytest.mark.slow
def test_clients_md(readme, capsys):
    run_examples("docs/clients.md", **readme)
    assert capsys.readouterr().out == readme["model"].generate(["A dog runs."])[0] + "\n"


def test_generation_md(readme):
    (best, *_) = run_examples("docs/generation.md", **readme)["result"].hypotheses
    assert [best.text] == ks.OnnxGenerator("model.onnx").generate(["A dog runs."])


def test_evaluation_md(readme):
    names = run_examples("docs/evaluation.md", **readme)
    assert names["scores"]["sources"] == len(PAIRS)
    assert names["found"]["verdict"] == "All outputs are the same."


def test_text_md(readme):
    names = run_examples(
        "docs/text.md", {"model.gen": "outputs += model.gen"}, **readme, outputs=[]
    )
    paragraph, tags, term = names["outputs"]
    assert paragraph.endswith("\n") and "Vierbeiner" in term
    assert tags.count("{name}") == 1 and re.findall("</?b>", tags) == ["<b>", "</b>"]


@pytest.mark.slow
@pytest.mark.smoke
def test_training_md_and_models_md(readme):
    readme["model"].save("model.keras")
    names = run_examples("docs/training.md", **readme | {"model": ks.load_model("model.keras")})
    assert ks.load_model("runs/mine", compile=False).tokenizer
    assert names["run"].history[-1]["val_chrf"] == names["run"].best_score

    names = run_examples("docs/models.md", **readme)
    np.testing.assert_allclose(names["weights"].sum(axis=1), 1, atol=1e-4)


@pytest.mark.slow
def test_keras_md(readme):
    given = {
        "model": ks.Seq2Seq.from_preset("tiny", readme["tokenizer"]),
        "source_ids": np.array([[5, 6, 7], [8, 0, 0]]),
        "target_ids": np.array([[7, 6, 2], [8, 2, 0]]),
        "recordings": list(np.random.default_rng(0).normal(size=(2, 6, 40))),
        "transcripts": ["yes", "no"],
    }
    names = run_examples("docs/keras.md", {"=1000": "=2"}, **readme | given)
    assert "val_loss" in given["model"].history.history
    assert int(names["model"].optimizer.iterations) == 1 + len(names["dataset"]) + 2
    assert set(names["listener"].generate(given["recordings"])[0]) <= set("yesno")


def test_files_md(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "train.en", "train.de":
        (tmp_path / name).write_text("OK\n")
    (tmp_path / "memory.tmx.gz").write_bytes(gzip.compress(tmx(tu(en="No", fr="Non")).encode()))
    frame = pd.DataFrame(PAIRS, columns=["English", "German"])
    (tmp_path / "spreadsheets").mkdir()
    frame[:1].to_csv("spreadsheets/a.csv", index=False)
    assert run_examples("docs/files.md", ks=ks, frame=frame[1:])["pairs"] == PAIRS


def test_no_other_page_has_examples():
    with_examples = {page.removeprefix("docs/") for page in PAGES if code_blocks(page, "python")}
    tested = "README clients export extending files generation keras models pretrained text"
    tested += " evaluation speech training"
    assert with_examples == {f"{name}.md" for name in tested.split()}


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_links_lead_somewhere(page):
    shell = "".join(code_blocks(page, "sh")).replace("\\\n", "")
    for arguments in re.findall(r"keras-seq2seq ((?:'[^'\n]*'|[^>|#\n])+)", shell):
        assert _parser().parse_args(shlex.split(arguments)).command

    path = ROOT / page
    prose = re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = path.parent / link if link else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
