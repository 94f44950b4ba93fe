import gzip
import json

from tests.serving.nginx import proxied
from tests.serving.servers import GENERATE, until


def test_a_stream_passes_line_by_line_and_a_client_that_leaves_stops_it(client, gated, tmp_path):
    body = gzip.compress(json.dumps({"texts": ["a\nb"], "stream": True}).encode())
    with proxied(client, tmp_path) as proxy, gated.running_batch("b") as runs:
        connection = proxy.send(GENERATE, body, {"Content-Encoding": "gzip"})
        with connection.getresponse() as response:
            assert json.loads(response.readline())["remaining"] == 1
            until(lambda: runs)
        connection.close()
        until(lambda: runs[0].terminate)
