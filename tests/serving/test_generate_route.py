import json

import pytest

from keras_seq2seq.runtime.options import OPTIONS
from tests.serving.servers import GENERATE, ROOT, running

TEXTS = ["A hot dog runs. A cat sits.", "", "a ☃ {dog}", "a b " * 5000]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"beam_size": 3, "n_best": 3, "early_stopping": True, "length_penalty": 2},
        {"temperature": 2, "seed": 5, "split_sentences": False, "protect": False},
        {"glossary": {"cat": "Hund"}, "suppress_tokens": [7, "a"]},
        {"glossary": {}, "beam_size": None},
    ],
)
def test_results_are_those_of_search(client, alone, options):
    outputs = client.generate(*TEXTS, **options).json["results"]
    for output, result in zip(outputs, alone.results(TEXTS, **options), strict=True):
        found = [{"text": x.text, "score": pytest.approx(x.score, 1e-4)} for x in result.hypotheses]
        assert output == {
            **found[0],
            **{
                key: getattr(result, key)
                for key in ("status", "lost_text", "truncated", "shortened")
            },
            **({"error": result.error} if result.error else {}),
            **({"n_best": found} if "n_best" in options else {}),
        }
    assert "Its length is" in outputs[-1]["error"]


def test_the_servers_options_apply_unless_a_request_has_its_own(gated, alone, tmp_path):
    (terms := tmp_path / "terms.tsv").write_text("cat\tHund\n")
    defaults = {"glossary": terms, "beam_size": 20, "max_length": None}
    with running(gated, defaults=defaults) as client:
        terms.unlink()
        for given in {}, {"max_length": 9}, {"beam_size": 19}, {"glossary": {}}:
            options = {"glossary": {"cat": "Hund"}, "beam_size": 20} | given
            (best, *_) = alone.results(["A cat"], **options)[0].hypotheses
            (output,) = client.generate("A cat", **given).json["results"]
            assert (output["text"], output["score"]) == (best.text, pytest.approx(best.score))
        assert client.generate("A cat", beam_size=21).code == 400


def test_a_source_is_cut_only_on_request(client):
    text, options = "a b " * 3000, {"max_length": 2, "beam_size": 1}
    assert client.generate(text, **options).json["results"][0]["status"] == 2
    assert client.generate(text, truncate=True, **options).json["results"][0]["truncated"]


def test_a_stream_adds_up_to_the_whole_answer(client):
    texts = ["  A dog runs.  A cat.\n\n{a}。{b}。 Why? ", "", "a b " * 5000, "A cat"]
    options = {"temperature": 2, "split_sentences": True, "protect": True}
    reply = client.generate(*texts, stream=True, **options)
    assert reply.headers["content-type"] == "application/x-ndjson"
    assert [line["index"] for line in reply.lines] == [0] * 6 + [1, 2, 3]
    assert [line["remaining"] for line in reply.lines] == [*range(9)][::-1]
    for index, whole in enumerate(client.generate(*texts, **options).json["results"]):
        own = [line for line in reply.lines if line["index"] == index]
        assert "".join(line["text"] for line in own) == whole["text"]
        assert own[-1].get("error") == whole.get("error")


@pytest.mark.parametrize(
    "body, cause",
    [
        (b"", "Invalid JSON"),
        (b"[]", "must be a JSON object"),
        (b'{"texts": ["a"]', "line 1 column 15"),
        (b'{"texts": ["caf\xe9"]}', "UTF-8"),
        (b'{"texts": ["\\ud800"]}', "Invalid JSON"),
        (b'{"texts": ["a"], "\\udc00": 1}', "Invalid JSON"),
        pytest.param(b'{"texts": ' + b"[" * 10**5 + b"]" * 10**5 + b"}", "recursion", id="deep"),
        pytest.param(b'{"texts": [], "seed": ' + b"9" * 10**5 + b"}", "range", id="digits"),
        (b'{"texts": ["a"], "top_p": NaN}', "top_p"),
        (b'{"texts": ["a"], "early_stopping": NaN}', "early_stopping"),
        (b'{"texts": ["a"], "temperature": 1e999}', "temperature"),
        ({"texts": "a"}, "texts: Input should be a valid array"),
        ({"texts": ["a", None]}, "texts[1]"),
        ({"beam_size": "2"}, "beam_size"),
        ({"beam_size": True}, "beam_size"),
        ({"beam_size": 17}, "beam_size: Input should be less than or equal to 16"),
        ({"min_length": 513}, "min_length"),
        ({"temperature": 1, "n_best": 17}, "n_best"),
        ({"beam_size": 2, "n_best": 3}, "n_best=3 is more than beam_size=2"),
        ({"beam_size": 2, "n_best": 2, "stream": True}, "Set n_best to 1"),
        ({"max_memory": 32}, "'max_memory' is not a key"),
        ({"suppress_tokens": ["a"] * 33}, "suppress_tokens"),
        ({"suppress_tokens": [10**6]}, "outside the vocabulary"),
        ({"glossary": {"dog": " "}}, "not empty"),
        ({"glossary": {"a " * 33: "b"}}, "32 words"),
        ({"glossary": {"a": "b" * 201}}, "200 characters"),
        ({"target_language": "de"}, "cannot follow target_language"),
    ],
)
def test_a_bad_request_names_its_cause(client, body, cause):
    reply = client.ask(GENERATE, {"texts": ["a"]} | body if isinstance(body, dict) else body)
    assert reply.code == 400 and cause in reply.json["error"]


def test_a_glossary_is_never_a_file_of_the_server(client, tmp_path):
    (terms := tmp_path / "terms.tsv").write_text("cat\tHund\n")
    reply = client.generate("A cat", glossary=str(terms))
    assert (reply.code, reply.json) == (400, {"error": "glossary: Input should be an object."})


def test_a_body_as_an_editor_saves_it(client):
    body = '\ufeff{\r\n  "texts": ["A cät"]\r\n}\r\n'.encode()
    assert client.ask(GENERATE, body).json == client.generate("A cät").json


def test_openapi_and_the_manual_have_every_key(client):
    described = client.ask("/openapi.json").json
    body = described["paths"][GENERATE]["post"]["requestBody"]["content"]["application/json"]
    keys = body["schema"]["properties"].keys()
    assert keys == {"texts", "stream", "truncate", *OPTIONS} - {"max_memory"}
    assert "$defs" not in json.dumps(described)  # no reference could reach them
    assert client.ask(GENERATE, body["example"]).code == 200 and "glossary" in body["example"]

    manual, schemas = (
        (ROOT / "docs/serving.md").read_text("utf-8"),
        described["components"]["schemas"],
    )
    answered = [key for name in ("Answer", "Output") for key in schemas[name]["properties"]]
    assert [key for key in [*answered, *keys - OPTIONS.keys()] if f"`{key}`" not in manual] == []
    assert [path for path in described["paths"] if path not in manual] == []


@pytest.mark.slow
def test_languages_in_a_keras_model(recwarn):
    import keras_seq2seq as ks
    from keras_seq2seq.models.generators import generator_of
    from tests.helpers import shake, small_transformer

    pairs = [(f">>{code}<< A dog runs.", "Ein Hund rennt.") for code in ("de", "fr")] * 3
    tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="word")
    model = shake(small_transformer(tokenizer=tokenizer))
    with running(generator_of(model)) as client:
        answers = [client.generate("A dog", target_language=x).json for x in ("de", "fr", None)]
        assert "will not guess" in client.generate("A dog", stream=True).lines[0]["error"]
        assert "no language 'xx'" in client.generate("A dog", target_language="xx").json["error"]
    assert [answer["results"][0]["status"] == 2 for answer in answers] == [False, False, True]
    assert not [each for each in recwarn if each.category is ks.errors.Notice]
    scores = [
        model.search(["A dog"], target_language=x)[0].hypotheses[0].score for x in ("de", "fr")
    ]
    assert scores[0] != pytest.approx(scores[1])
    assert [answer["results"][0]["score"] for answer in answers[:2]] == pytest.approx(scores)


def test_a_misspelt_key_is_named_rather_than_the_missing_one(client):
    reply = client.ask(GENERATE, {"text": "A dog."})
    assert reply.code == 400 and "'text' is not a key" in reply.json["error"]
