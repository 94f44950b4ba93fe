"""What is refused before it reaches the model: by size, by load, and by who sends it."""

import gzip
import tracemalloc

import pytest

from keras_seq2seq.serving import admission
from keras_seq2seq.serving.limits import MAX_BODY_BYTES
from tests.serving.servers import GENERATE, PREDICT, held, reply, running

BODY = b'{"texts": ["a"]}'
GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("excess, code", [(0, 200), (1, 413), (16 * MAX_BODY_BYTES, 413)])
def test_the_size_of_a_body(client, chunked, excess, code):
    body = BODY.ljust(MAX_BODY_BYTES + excess)
    answer = client.ask(GENERATE, iter([body[:9], body[9:]]) if chunked else body)
    assert answer.code == code and (code == 200 or "1,048,576 bytes" in answer.json["error"])


def test_a_body_past_the_limit_is_refused_before_its_end(client):
    assert client.ask(GENERATE, b"", {"Content-Length": 10**12}).code == 413
    endless = client.send(GENERATE, b"", {"Transfer-Encoding": "chunked"})
    endless.send(b"ffffff\r\n" + b" " * (MAX_BODY_BYTES + 1))
    assert reply(endless).code == 413


@pytest.mark.parametrize("path, body", [(GENERATE, BODY), (PREDICT, b'{"inputs": ["a"]}')])
def test_a_gzip_body_gets_the_same_answer(client, path, body):
    expected = client.ask(path, body).json
    in_two_members = gzip.compress(body[:5]) + gzip.compress(body[5:])
    for packed in gzip.compress(body), in_two_members, gzip.compress(body.ljust(MAX_BODY_BYTES)):
        assert client.ask(path, packed, GZIP).json == expected


def test_gzip_is_unpacked_only_up_to_the_limit(client):
    assert client.ask(GENERATE, gzip.compress(BODY.ljust(MAX_BODY_BYTES + 1)), GZIP).code == 413
    packed = gzip.compress(b" " * 32 * MAX_BODY_BYTES) * 16
    tracemalloc.start()
    answer, (_, peak) = client.ask(GENERATE, packed, GZIP), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert answer.code == 413 and "also unpacked" in answer.json["error"]
    assert peak < 8 * MAX_BODY_BYTES


@pytest.mark.parametrize(
    "body, headers, code, cause",
    [
        (BODY, GZIP, 400, "not valid gzip"),
        (gzip.compress(BODY, mtime=0)[:-3], GZIP, 400, "not valid gzip"),
        (gzip.compress(BODY, mtime=0)[:-8] + bytes(8), GZIP, 400, "not valid gzip"),
        (gzip.compress(BODY, mtime=0)[:10] + b"\xff" * 20, GZIP, 400, "not valid gzip"),
        (gzip.compress(BODY, mtime=0), {}, 400, "Content-Encoding: gzip"),
        (BODY, {"Content-Encoding": "br"}, 415, "'br'"),
    ],
    ids=["plain", "cut off", "wrong checksum", "damaged", "no header", "another encoding"],
)
def test_a_body_that_cannot_be_unpacked(client, body, headers, code, cause):
    answer = client.ask(GENERATE, body, headers)
    assert answer.code == code and cause in answer.json["error"]


def test_a_slow_body_holds_no_place_and_times_out(gated, monkeypatch):
    with running(gated, max_queue=1) as client:
        slow = client.send(GENERATE, BODY[:5], {"Content-Length": len(BODY)})
        assert client.generate("a").code == 200
        slow.send(BODY[5:])
        assert reply(slow).code == 200
        monkeypatch.setattr(admission, "CLIENT_SECONDS", 0.05)
        assert client.ask(GENERATE, BODY[:5], {"Content-Length": len(BODY)}).code == 408


@pytest.mark.parametrize(
    "texts, options, cause",
    [
        ([""] * 4097, {}, "4,096 sentences"),
        (["a\n" * 1000] * 5, {"split_sentences": True}, "4,096 sentences"),
        (["a " * 8193] * 2, {"glossary": {"a": "b" * 200}}, "16,384 times"),
        (["a"] * 513, {"beam_size": 16, "max_length": 512}, "lower beam_size or max_length"),
    ],
)
def test_too_much_work_in_a_small_body(client, texts, options, cause):
    answer = client.generate(*texts, **options)
    assert answer.code == 413 and cause in answer.json["error"]


def test_a_full_queue_refuses_while_the_model_is_busy(gated):
    with running(gated, max_queue=2) as client:
        with held(client, gated):
            late = client.send(GENERATE, BODY[:5], {"Content-Length": len(BODY)})
            second = client.send(GENERATE, BODY)
            client.wait_for("queued_requests", 2)
            late.send(BODY[5:])
            for refused in reply(late), client.ask(PREDICT, b"", {"Content-Length": 99}):
                assert (refused.code, refused.headers["retry-after"]) == (503, "1")
                assert "queue is full" in refused.json["error"]
            assert client.ask("/health").json == {"status": "ok"}
        assert reply(second).code == client.generate("a").code == 200
        client.wait_for("requests_total", 1, route="predict", code="503")
        client.wait_for("request_seconds_count", 3, route="generate")


@pytest.mark.parametrize(
    "headers, code",
    [
        ({"Host": "LocalHost:8501"}, 200),
        ({"Host": "[::1]:8501", "Origin": "http://[::1]:8501"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "site.example:8501", "Origin": "http://site.example:8501"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Host": "localhost:8501", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost:3000", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "site.example:8501", "Sec-Fetch-Site": "same-origin"}, 403),
    ],
)
def test_pages_of_other_sites_are_kept_out(client, headers, code):
    assert client.ask(GENERATE, BODY, headers).code == code


def test_any_host_name_may_reach_a_server_that_is_not_on_loopback(gated):
    with running(gated, on_loopback=False) as client:
        assert client.ask(GENERATE, BODY, {"Host": "mt.example"}).code == 200
        assert client.ask(GENERATE, BODY, {"Origin": "https://site.example"}).code == 403


def test_the_api_key(gated):
    closed = {
        GENERATE: BODY,
        PREDICT: {"inputs": ["a"]},
        "/metrics": None,
        "/v1/info": None,
        "/v1/models/model": None,
    }
    with running(gated, api_key="sesame") as client:
        for path, body in closed.items():
            assert client.ask(path, body).code == 401
            for wrong in "sesame", "Bearer", "Bearer sesam", "Basic sesame", "Bearer sésame":
                assert client.ask(path, body, {"Authorization": wrong}).code == 401
            behind_a_proxy = {"Authorization": "bearer sesame", "Host": "mt.example"}
            assert client.ask(path, body, behind_a_proxy).code == 200
        for path in "/", "/page/page.js", "/health", "/docs", "/openapi.json":
            answer = client.ask(path)
            assert answer.code == 200 and b"sesame" not in answer.body
