"""Calls TF Serving over gRPC, which fills in each option that a request leaves out.

pip install --no-deps tensorflow-serving-api  # its own pin would replace your TensorFlow
python grpc_client.py "A dog runs." "Two men eat."
python grpc_client.py "A dog runs." --options '{"beam_size": 8, "length_penalty": 0.6}'
"""

import argparse
import json
import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

WARNINGS = {1: "The output hit the length limit.", 2: "The model refused it as invalid."}
LOST = 'Text {}: The model loses "{}". Export with --protect.'

# The server converts nothing, so 1 must go as 1.0 to a float. Any other option is an int64.
DTYPES = {
    **dict.fromkeys(["length_penalty", "repetition_penalty", "temperature", "top_p"], tf.float32),
    **dict.fromkeys(["split_sentences", "protect"], tf.bool),
    **dict.fromkeys(["text", "prefix"], tf.string),
}


def generate(texts: list[str], address: str, model: str, **options) -> list[tuple[str, int]]:
    """Returns the best output and the status for each text, and reports lost characters."""
    request = predict_pb2.PredictRequest()
    request.model_spec.name = model
    request.model_spec.signature_name = "generate_text" if options else "serving_default"
    for name, value in {"text": texts, **options}.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value, DTYPES.get(name, tf.int64)))
    with grpc.insecure_channel(address) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        outputs = service.Predict(request, timeout=60).outputs
    if "lost_text" in outputs:  # older exports lack it
        for number, lost in enumerate(tf.make_ndarray(outputs["lost_text"]), 1):
            if lost:
                print(LOST.format(number, lost.decode()), file=sys.stderr)
    best = tf.make_ndarray(outputs["text"]).reshape(len(texts), -1)[:, 0]  # of [batch, n_best]
    statuses = tf.make_ndarray(outputs["status"]).tolist()
    return [(text.decode(), status) for text, status in zip(best, statuses, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the output for each text.")
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--address", default="localhost:8500")
    parser.add_argument("--model", default="seq2seq")
    parser.add_argument("--options", type=json.loads, default={}, help="a JSON object")
    arguments = parser.parse_args()
    try:
        outputs = generate(arguments.texts, arguments.address, arguments.model, **arguments.options)
    except grpc.RpcError as error:
        sys.exit(f"{arguments.address}: {error.code().name}: {error.details()}")
    for number, (text, status) in enumerate(outputs, 1):
        print(text)
        if status:
            print(f"Text {number}: {WARNINGS[status]}", file=sys.stderr)
    sys.exit(any(status == 2 for _, status in outputs))


if __name__ == "__main__":
    main()
