"""A stand-in for TF Serving's predict calls. It runs a real SavedModel by the session loader."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict

from tests.clients.examples import http_server

NAME = "seq2seq"


class Servable:
    def __init__(self, path):
        self.session = tf.compat.v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            loaded = tf.compat.v1.saved_model.loader.load(self.session, ["serve"], str(path))
        self.signatures = loaded.signature_def

    def predict(self, signature_name, inputs):
        """`inputs` are TensorProtos. As in the server, their types must be exact."""
        signature, feeds = self.signatures[signature_name], {}
        for name, tensor in {**signature.defaults, **inputs}.items():
            if name not in signature.inputs or tensor.dtype != signature.inputs[name].dtype:
                raise ValueError(f"{name} is no input, or has another type")
            feeds[signature.inputs[name].name] = tf.make_ndarray(tensor)
        return self.session.run({key: each.name for key, each in signature.outputs.items()}, feeds)


class Statuses:
    """Gives each text back, with the status that it spells."""

    def predict(self, signature_name, inputs):
        texts = tf.make_ndarray(inputs["text"])
        return {
            "text": texts,
            "status": texts.astype("int64"),
            "lost_text": np.full_like(texts, b""),
        }


def rest_server(servable):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            assert self.path == f"/v1/models/{NAME}/metadata"
            described = {name: MessageToDict(each) for name, each in servable.signatures.items()}
            self.answer(200, {"metadata": {"signature_def": {"signature_def": described}}})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path != f"/v1/models/{NAME}:predict":
                return self.answer(404, {"error": "Servable not found"})
            if name := body.get("signature_name"):
                assert body["inputs"].keys() == set(servable.signatures[name].inputs)
                inputs = {key: tf.make_tensor_proto(x) for key, x in body["inputs"].items()}
                outputs = {key: x.tolist() for key, x in servable.predict(name, inputs).items()}
                return self.answer(200, {"outputs": outputs})
            texts = tf.make_tensor_proto([instance["text"] for instance in body["instances"]])
            outputs = servable.predict("serving_default", {"text": texts})
            rows = zip(*(values.tolist() for values in outputs.values()), strict=True)
            predictions = [dict(zip(outputs, row, strict=True)) for row in rows]
            return self.answer(200, {"predictions": predictions})

        def answer(self, code, body):
            self.send_response(code)
            self.end_headers()
            self.wfile.write(json.dumps(body, default=bytes.decode, allow_nan=False).encode())

    return http_server(Handler)


@contextmanager
def grpc_server(servable):
    from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            if request.model_spec.name != NAME:
                context.abort(grpc.StatusCode.NOT_FOUND, "Servable not found")
            outputs = servable.predict(request.model_spec.signature_name, request.inputs)
            tensors = {name: tf.make_tensor_proto(value) for name, value in outputs.items()}
            return predict_pb2.PredictResponse(outputs=tensors)

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()
