// Two things that ONNX Runtime's JavaScript API cannot do, done on the file's bytes instead.

import { fields, message, repeated, utf8 } from "./protobuf.js";

const FORMAT_VERSION = 1;

// Field numbers in onnx.proto.
const MODEL = { graph: 7, metadata: 14 };
const GRAPH = { initializer: 5, unused: 3 };
const ENTRY = { key: 1, value: 2 };
const TENSOR = { name: 8 };

const KEYS = [
  "format_version",
  "pad_id",
  "max_source_length",
  "sources",
  "defaults",
  "tokenizer",
  "text_rules",
];

export function readMetadata(bytes) {
  const entries = repeated(bytes, MODEL.metadata).map((entry) => message(entry, ENTRY));
  const texts = new Map(entries.map(({ key, value }) => [utf8(key), utf8(value)]));
  if (Number(texts.get("format_version")) > FORMAT_VERSION) {
    throw new Error("The file is from a newer keras-seq2seq. Use that version's examples.");
  }
  const missing = KEYS.find((key) => !texts.has(key));
  if (missing) {
    throw new Error(`The file was not exported by keras-seq2seq: its metadata has no ${missing}.`);
  }
  const metadata = Object.fromEntries(KEYS.map((key) => [key, JSON.parse(texts.get(key))]));
  Object.assign(metadata.defaults, JSON.parse(texts.get("newer_defaults") ?? "{}"));
  return metadata;
}

/**
 * Turns optional inputs into required ones, by changing `bytes` in place.
 *
 * An input is optional if an initializer has its name. Given a value for one, onnxruntime-web
 * throws and onnxruntime-node silently drops it. So those initializers get a field number that
 * ONNX does not use, and the parser skips them.
 */
export function requireInputs(bytes, names) {
  const { graph } = message(bytes, MODEL);
  for (const { number, value, start } of fields(graph)) {
    if (number === GRAPH.initializer && names.includes(utf8(message(value, TENSOR).name))) {
      graph[start] = (GRAPH.unused << 3) | (graph[start] & 7);
    }
  }
}
