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

WARNINGS = {
    1: "The output hit the length limit.",
    2: "Refused: the text is too long or not UTF-8, an option is invalid, or target_language "
    "is missing or unknown.",
    3: "A variable, tag or glossary term is missing from the output or out of place.",
    4: "A number of the source is missing from the output or changed.",
    5: "The output seems to leave out part of the source.",
    6: "The output repeats itself.",
    7: "The source is longer than any that the summariser was trained on.",
}

# The server converts nothing, so 1 must go as 1.0 to a float. Any other option is an int64.
DTYPES = {
    **dict.fromkeys(["length_penalty", "repetition_penalty", "temperature"], tf.float32),
    **dict.fromkeys(["top_p", "max_memory"], tf.float32),
    **dict.fromkeys(["split_sentences", "protect", "repair", "allow_unknown"], tf.bool),
    **dict.fromkeys(["text", "prefix", "source_prefix"], tf.string),
    **dict.fromkeys(["source_language", "target_language"], tf.string),
}


def generate(texts: list[str], address: str, model: str, **options) -> list[dict]:
    """Returns the best `text`, a `status` and a `lost_text` for each text."""
    request = predict_pb2.PredictRequest()
    request.model_spec.name = model
    request.model_spec.signature_name = "generate_text" if options else "serving_default"
    for name, value in {"text": texts, **options}.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value, DTYPES.get(name, tf.int64)))
    with grpc.insecure_channel(address) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        outputs = service.Predict(request, timeout=60).outputs
    best = tf.make_ndarray(outputs["text"]).reshape(len(texts), -1)[:, 0]  # of [batch, n_best]
    statuses = tf.make_ndarray(outputs["status"]).tolist()
    losses = tf.make_ndarray(outputs["lost_text"])
    return [
        {"text": text.decode(), "status": status, "lost_text": lost.decode()}
        for text, status, lost in zip(best, statuses, losses, strict=True)
    ]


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
    for number, output in enumerate(outputs, 1):
        print(output["text"])
        if status := output["status"]:
            warning = WARNINGS.get(status, f"The output has the unknown status {status}.")
            print(f"Text {number}: {warning}", file=sys.stderr)
        if lost := output["lost_text"]:
            print(f'Text {number}: The model loses "{lost}".', file=sys.stderr)
    sys.exit(any(output["status"] == 2 for output in outputs))


if __name__ == "__main__":
    main()
