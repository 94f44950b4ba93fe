// Runs one model for the page, off the page's own thread.

import { Model } from "./model.js";

const RUNTIME = "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
const SHOWN = ["defaults", "languages", "needs_language", "prefix", "provenance"];
const METADATA_PROPS = 14; // the number of that field in onnx.proto

let ort, model, metadata;

/** Every field is optional. Only the first `file` is loaded. */
async function answer({ file, text, audio, values }) {
  ort ??= await loadRuntime();
  if (file && !model) {
    const bytes = new Uint8Array(await file.arrayBuffer());
    model = await Model.load(ort, bytes);
    metadata = metadataOf(bytes);
  }
  if (!values) return { options: model?.options, speech: model?.speech, metadata };
  let inputs;
  try {
    inputs = model.inputs(values);
  } catch (error) {
    return { invalid: error.message }; // as an error, it would cost the loaded model
  }
  if (audio) return model.transcribe(audio, inputs);
  return model.generate(new TextEncoder().encode(text), inputs);
}

/** What the page shows of a file's metadata, which `onnxruntime-web` does not give. */
function metadataOf(bytes) {
  const found = {};
  for (const entry of fields(bytes, METADATA_PROPS)) {
    const [key, value] = [1, 2].map((n) => new TextDecoder().decode(fields(entry, n)[0]));
    if (SHOWN.includes(key)) found[key] = JSON.parse(value);
  }
  return found;
}

/** The bytes of each field with that number, in a protobuf message of integers and bytes. */
function fields(bytes, number) {
  const found = [];
  let at = 0;
  const varint = () => (bytes[at] & 128 ? (bytes[at++] & 127) + 128 * varint() : bytes[at++]);
  while (at < bytes.length) {
    const [tag, size] = [varint(), varint()];
    if (tag === 8 * number + 2) found.push(bytes.subarray(at, at + size));
    if (tag % 8 === 2) at += size;
  }
  return found;
}

async function loadRuntime() {
  try {
    const runtime = await import(RUNTIME);
    // Its WebAssembly is fetched for the first session. An empty file fails only after that.
    await runtime.InferenceSession.create(new Uint8Array(), { logSeverityLevel: 4 }).catch(
      (error) => {
        if (/no available backend/.test(error.message)) throw error;
      },
    );
    return runtime;
  } catch (error) {
    console.error(error);
    const folder = RUNTIME.replace(/[^/]*$/, "");
    throw new Error(`ONNX Runtime failed to load. Check its .mjs and .wasm files in ${folder}.`);
  }
}

onmessage = async ({ data }) => {
  postMessage(await answer(data).catch((error) => ({ error: error.message || String(error) })));
};
