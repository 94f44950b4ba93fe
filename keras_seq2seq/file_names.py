"""The names by which a run folder is known. They are part of its stored format."""

MODEL_FILE = "model.keras"
RUN_RECORD = "run.json"
HISTORY_FILE = "history.csv"
CURVE_FILE = "learning-curve.png"
CARD_FILE = "README.md"
ONNX_FILE = "model.onnx"  # where a repository on the Hub has its export
EXPORT_SUFFIXES = (".onnx", ".tflite")
