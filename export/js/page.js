// The web page. It takes a file that the user picks, or one named as in index.html?model=a.onnx.

import { Generator, WARNINGS } from "./lib/generator.js";
import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const element = (id) => document.getElementById(id);
let generator;

/** Locks the form while `task` runs, then shows what it returns or throws. */
async function whileBusy(notice, task) {
  element("controls").disabled = true;
  element("notice").textContent = notice;
  element("output").textContent = "";
  await new Promise((resolve) => setTimeout(resolve, 30)); // lets the notice be drawn first
  element("notice").textContent = await task().catch((error) => error.message ?? String(error));
  element("generate").disabled = !generator;
  element("controls").disabled = false;
}

/** `open` returns a File or a Response. */
function load(name, open) {
  return whileBusy(`Loading ${name}…`, async () => {
    await generator?.release();
    generator = undefined;
    const file = await open();
    generator = await Generator.load(ort, new Uint8Array(await file.arrayBuffer()));
    return `Loaded ${name}.`;
  });
}

async function download(name) {
  const url = new URL(name, location.href);
  if (url.origin !== location.origin) throw new Error("The model must be on this page's own site.");
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${name} cannot be fetched: HTTP ${response.status}.`);
  return response;
}

element("model").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  if (file) load(file.name, () => file);
});

element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy("Generating…", async () => {
    const { text, status } = await generator.generate(element("source").value);
    element("output").textContent = text; // never innerHTML: a model can write any markup
    return WARNINGS[status] ?? "Done.";
  });
});

const named = new URLSearchParams(location.search).get("model");
if (named) load(named, () => download(named));
