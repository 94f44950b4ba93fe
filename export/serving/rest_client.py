"""Calls TF Serving over REST, with the standard library alone.

python rest_client.py "A dog runs." "Two men eat."
"""

import argparse
import json
import sys
import urllib.error
import urllib.request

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


def generate(texts: list[str], address: str, model: str) -> list[dict]:
    """Returns a `text`, a `score`, a `status` and a `lost_text` for each text."""
    request = urllib.request.Request(
        f"http://{address}/v1/models/{model}:predict",
        json.dumps({"instances": [{"text": text} for text in texts]}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["predictions"]


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the output for each text.")
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--address", default="localhost:8501")
    parser.add_argument("--model", default="seq2seq")
    arguments = parser.parse_args()
    try:
        outputs = generate(arguments.texts, arguments.address, arguments.model)
    except urllib.error.HTTPError as error:
        sys.exit(f"The server answered {error.code}: {error.read().decode(errors='replace')}")
    except OSError as error:
        sys.exit(f"No answer from {arguments.address}: {error}")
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
