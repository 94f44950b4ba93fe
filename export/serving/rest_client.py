"""Calls TF Serving over REST, with the standard library alone.

python rest_client.py "A dog runs." "Two men eat."
python rest_client.py "A dog runs." --target-language de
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


def generate(texts: list[str], address: str, model: str, **languages: str) -> list[dict]:
    """Returns a `text`, a `score`, a `status` and a `lost_text` for each text."""
    url = f"http://{address}/v1/models/{model}"
    if not languages:
        return ask(f"{url}:predict", {"instances": [{"text": x} for x in texts]})["predictions"]
    # Over REST a signature needs all of its inputs. An empty one means the model's own.
    signatures = ask(f"{url}/metadata")["metadata"]["signature_def"]["signature_def"]
    inputs = dict.fromkeys(signatures.get("translate", {}).get("inputs", []), "")
    if unknown := sorted(languages.keys() - inputs.keys()):
        raise ValueError(f"This model takes no {unknown[0]}.")
    inputs |= {"text": texts, "split_sentences": True, **languages}
    outputs = ask(f"{url}:predict", {"signature_name": "translate", "inputs": inputs})["outputs"]
    return [{name: column[i] for name, column in outputs.items()} for i in range(len(texts))]


def ask(url: str, body: dict | None = None) -> dict:
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints the output for each text.")
    parser.add_argument("texts", nargs="+")
    parser.add_argument("--address", default="localhost:8501")
    parser.add_argument("--model", default="seq2seq")
    parser.add_argument("--source-language", metavar="CODE")
    parser.add_argument("--target-language", metavar="CODE")
    arguments = parser.parse_args()
    languages = {name: x for name, x in vars(arguments).items() if x and name.endswith("language")}
    try:
        outputs = generate(arguments.texts, arguments.address, arguments.model, **languages)
    except urllib.error.HTTPError as error:
        sys.exit(f"The server answered {error.code}: {error.read().decode(errors='replace')}")
    except OSError as error:
        sys.exit(f"No answer from {arguments.address}: {error}")
    except ValueError as error:
        sys.exit(str(error))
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
