// Runs one model for the page, off the page's own thread.

import { Model } from "./model.js";

const RUNTIME = "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

let ort, model;

/** Every field is optional. Only the first `file` is loaded. */
async function answer({ file, text, values }) {
  ort ??= await loadRuntime();
  if (file) model ??= await Model.load(ort, new Uint8Array(await file.arrayBuffer()));
  if (text === undefined) return { options: model?.options };
  let inputs;
  try {
    inputs = model.inputs(values);
  } catch (error) {
    return { text: "", warnings: [error.message] }; // as an error, it would cost the loaded model
  }
  return model.generate(new TextEncoder().encode(text), inputs);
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
