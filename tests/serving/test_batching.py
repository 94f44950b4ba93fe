import json

import pytest

from tests.serving.servers import GENERATE, held, reply, running, until

PLAIN = {"glossary": {}, "protect": False, "split_sentences": True, "max_length": 4}


def queue(client, *bodies):
    """Sends each of them once the one before it waits."""
    connections = []
    for body in bodies:
        before = client.metric("waiting_sentences")
        connections.append(client.send(GENERATE, body))
        until(lambda before=before: client.metric("waiting_sentences") > before)
    return connections


def numbered(word, count, **more):
    return {"texts": ["\n".join(f"{word} {i}" for i in range(count))], **PLAIN, **more}


def test_waiting_requests_share_a_batch_and_get_what_they_would_alone(client, gated, alone):
    sampled = {"temperature": 3, "seed": 7}
    requests = [
        (["A dog runs."], sampled),
        (["A cat"], {}),
        (["A dog runs."], sampled),
        (["A cat. A dog runs.", "A dog runs."], sampled),
        (["A dog runs."], sampled | {"seed": 8}),
        (["A cat", "a b " * 5000], {"glossary": {"cat": "Hund"}}),
        (["A cat ☃"], {"protect": False}),
        (["A cat"], {"beam_size": 3}),
    ]
    with held(client, gated):
        connections = queue(client, *({"texts": texts, **more} for texts, more in requests))
    for connection, (texts, options) in zip(connections, requests, strict=True):
        outputs = reply(connection).json["results"]
        assert [(x["text"], x["score"], x["lost_text"], x.get("error")) for x in outputs] == [
            (x.hypotheses[0].text, pytest.approx(x.hypotheses[0].score, 1e-4), x.lost_text, x.error)
            for x in alone.results(texts, **options)
        ]
    assert list(map(len, gated.batches)) == [5, 3, 1, 1]


def test_a_long_request_takes_turns_with_others(gated):
    with running(gated, batch_size=4) as client:
        with held(client, gated):
            connections = queue(
                client, numbered("a", 10), numbered("b", 1), numbered("c", 1, seed=1)
            )
        assert [reply(each).code for each in connections] == [200] * 3
    assert gated.batches[:3] == [
        ["a 0", "b 0", "a 1", "a 2"],
        ["c 0"],
        [f"a {i}" for i in (3, 4, 5, 6)],
    ]


def test_workers_share_a_request(gated):
    with running(gated, workers=2) as client:
        gated.gate.clear()
        gated.batches.clear()
        connection = client.send(GENERATE, numbered("a", 6))
        until(lambda: len(gated.batches) == 2)
        gated.gate.set()
        assert reply(connection).code == 200
    assert list(map(len, gated.batches)) == [3, 3]


def test_a_stream_answers_before_its_last_sentence_is_searched(client, gated, monkeypatch):
    def run_once(inputs, run=gated.run):
        gated.gate.clear()
        return run(inputs)

    gated.batches.clear()
    with monkeypatch.context() as patch:
        patch.setattr(gated, "run", run_once)
        response = client.send(GENERATE, numbered("a", 7, stream=True)).getresponse()
        assert json.loads(response.readline())["text"].endswith("\n")
    gated.gate.set()
    assert len(response.readlines()) == 6
    assert list(map(len, gated.batches)) == [1, 2, 4]


@pytest.mark.parametrize("stream", [False, True])
def test_the_work_of_a_client_that_left_is_not_done(client, gated, stream, caplog):
    left = client.metric("requests_total", route="generate", code="499")
    with held(client, gated):
        leaving, staying = queue(client, numbered("a", 50, stream=stream), numbered("b", 1))
        leaving.close()
        client.wait_for("waiting_sentences", 1)
        client.wait_for("queued_requests", 2)
    assert reply(staying).code == 200 and gated.batches == [["b 0"]]
    assert client.metric("requests_total", route="generate", code="499") == left + 1
    assert not caplog.records


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("leaving", [1, 2], ids=["one leaves", "both leave"])
def test_a_batch_is_given_up_once_nobody_waits(client, gated, leaving, stream, caplog, capfd):
    with gated.running_batch("a 0") as runs:
        with held(client, gated):
            connections = queue(client, numbered("a", 1, stream=stream), numbered("b", 1))
        until(lambda: runs)
        for connection in connections[:leaving]:
            connection.close()
        client.wait_for("queued_requests", 2 - leaving)
        until(lambda: runs[0].terminate == (leaving == 2))
    assert [reply(each).code for each in connections[leaving:]] == [200] * (2 - leaving)
    assert client.generate("c").code == 200 and not caplog.records
    assert gated.batches == [["a 0", "b 0"], ["c"]]
    assert "terminate" not in capfd.readouterr().err


@pytest.mark.parametrize(
    "texts, options",
    [
        (["a b " * 100 + "c"], {}),
        (["a"], {"min_length": 128, "max_length": 128}),
        (["a b " * 20 + "c"], {"beam_size": 16, "max_length": 100}),
        (["a"] * 200, {}),
    ],
    ids=["a long source", "a long output", "a wide beam", "many sentences"],
)
def test_a_small_request_passes_a_large_one(client, gated, alone, texts, options):
    with gated.running_batch(texts[0]) as runs:
        large = client.send(GENERATE, {"texts": texts, **options})
        until(lambda: runs)
        assert client.generate("A dog runs.").code == 200
    expected = alone.results(texts[:1], **options)[0].hypotheses[0].text
    assert [each["text"] for each in reply(large).json["results"]] == [expected] * len(texts)


def test_the_more_work_a_sentence_is_the_fewer_share_a_batch(client, gated):
    for beam_size, sizes in (4, [32]), (16, [8] * 4):
        gated.batches.clear()
        client.ask(GENERATE, numbered("a", 32, beam_size=beam_size, min_length=32, max_length=32))
        assert list(map(len, gated.batches)) == sizes


def test_a_failing_search_costs_only_its_own_request(client, gated, monkeypatch, caplog, capfd):
    monkeypatch.setattr(gated, "poison", "secret 0")
    with held(client, gated):
        bodies = numbered("a", 2), numbered("secret", 2), numbered("secret", 2, stream=True)
        connections = queue(client, *bodies)
    fine, failed, streamed = map(reply, connections)
    assert fine.json == client.ask(GENERATE, bodies[0]).json
    assert failed.code == 500 and "chokes on secret" in failed.json["error"]
    assert streamed.lines == [failed.json]
    assert "RuntimeError" in caplog.text and "secret" not in caplog.text + capfd.readouterr().err
