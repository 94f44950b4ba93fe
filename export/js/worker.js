// Runs one model for the page, off the page's own thread.

import { Generator } from "./lib/generator.js";
import { utf8 } from "./lib/protobuf.js";
import { takesText } from "./takes-text.js";

const RUNTIME = "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

let ort, generate;

/** Both fields are optional. Only the first `file` is loaded. */
async function answer({ file, text }) {
  ort ??= await loadRuntime();
  if (file) generate ??= await loadModel(new Uint8Array(await file.arrayBuffer()));
  return text === undefined ? {} : generate(text);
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

async function loadModel(bytes) {
  if (!takesText(bytes)) {
    const generator = await Generator.load(ort, bytes);
    return (text) => generator.generate(text);
  }
  // At the default level it warns about every optional input.
  const session = await ort.InferenceSession.create(bytes, { logSeverityLevel: 3 });
  const decode = (tensor) => utf8(tensor.data).replace(/\0+$/, "");
  return async (text) => {
    const input = new TextEncoder().encode(text);
    const outputs = await session.run({ text: new ort.Tensor("uint8", input, [1, input.length]) });
    const status = Number(outputs.status.data[0]);
    return { text: decode(outputs.output_text), status, lost: decode(outputs.lost_text) };
  };
}

onmessage = async ({ data }) => {
  postMessage(await answer(data).catch((error) => ({ error: error.message || String(error) })));
};
