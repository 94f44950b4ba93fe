// The web page. It takes a file that the user picks, or one named as in index.html?model=a.onnx.

import { bytesOf, create, describe, element, offer, run, start } from "./form.js";

// A worker that starts from a blob is bound by this page's Content-Security-Policy. Others are not.
const START = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
const WORKER = URL.createObjectURL(new Blob([START], { type: "text/javascript" }));

// The file cuts a text into sentences. To show progress, the page cuts it first at some of those
// places: after a line, and after a whole word and its stop, unless those may lie inside a tag.
const LINE = /\s*\S.*(?:\s*$|\s*\n)?/g;
const SENTENCES = /.{200,}? (?!approx)[a-z]{4,}[.!?] (?=[A-Z])|.+/gs;
const [MARKUP, LANGUAGE_TAG] = [/[<{[`]/, /^\s*(>>|<2)/m];
const SPACE_IN_CHINESE = /(?<=[。！？，；：、][’”」』）》]*) $/;
const SAMPLE_RATE = 16_000;

let model; // its `name` and `open`, then its `file` and `metadata` as they arrive
let worker;

/** Sends the worker a request. Nothing can interrupt a search, so to stop is to end the worker. */
function ask(request, signal) {
  signal.throwIfAborted();
  worker ??= new Worker(WORKER, { type: "module" });
  return new Promise((resolve, reject) => {
    const fail = (error) => {
      endWorker(); // after an error, the runtime may be unfit for another run
      reject(error);
    };
    signal.onabort = () => fail(signal.reason);
    worker.onerror = () => fail(new Error("The page's worker failed to load, or has crashed."));
    worker.onmessage = ({ data }) => (data.error ? fail(new Error(data.error)) : resolve(data));
    worker.postMessage(request);
  });
}

function endWorker() {
  worker?.terminate();
  worker = undefined;
}

/** `open` returns a Blob. */
function choose(name, open) {
  model = { name, open };
  describe();
  element("options").replaceChildren();
  run(`Loading ${name}…`, async (signal) => {
    endWorker(); // frees the model before
    await load(model, signal);
    return [`Loaded ${name}.`];
  });
}

/** Goes on from wherever an earlier try was stopped. */
async function load(own, signal) {
  own.file ??= await own.open(signal);
  if (own.metadata) return;
  const { options, metadata, speech } = await ask({ file: own.file }, signal);
  const checkpoint = metadata.provenance?.find((each) => each.checkpoint)?.checkpoint;
  const canChoose = options.some(({ name }) => name === "target_language");
  describe({ ...metadata, name: own.name, checkpoint, speech }, canChoose);
  element("options").replaceChildren(...options.map((each) => field(each, metadata.languages)));
  own.metadata = metadata;
}

/** For an option that the file requires. An older file does not list its languages. */
function field({ name, expects }, languages) {
  const side = name.match(/^(.*)_language$/)?.[1];
  const placeholder = side ? "a code, such as de" : expects;
  let input = create("input", { name, placeholder, autocapitalize: "none", spellcheck: false });
  if (side && languages) {
    input = create("select", { name });
    offer(input, languages.codes, languages[side]);
  }
  const label = create("label");
  label.append(name[0].toUpperCase() + name.slice(1).replaceAll("_", " "), input);
  return label;
}

async function download(name, signal) {
  const url = new URL(name, location.href);
  if (url.origin !== location.origin) throw new Error("The model must be on this page's own site.");
  const broken = () => Promise.reject(new Error(`${name} cannot be fetched: no answer.`));
  // Without asking the site, a browser may take a replaced file from its cache.
  const response = await fetch(url, { signal, cache: "no-cache" }).catch(broken);
  if (!response.ok) throw new Error(`${name} cannot be fetched: HTTP ${response.status}.`);
  return response.blob().catch(broken);
}

function pieces(text) {
  if (!text.trim() || LANGUAGE_TAG.test(text)) return [text]; // a tag holds for all that follows
  return text.match(LINE).flatMap((line) => (MARKUP.test(line) ? line : line.match(SENTENCES)));
}

function chosenValues() {
  const fields = [...element("options").querySelectorAll("[name]")];
  return Object.fromEntries(fields.map(({ name, value }) => [name, value]));
}

async function* generate(whole, signal) {
  if (!model) throw new Error("Choose an ONNX file first.");
  await load(model, signal);
  const { file, metadata } = model;
  const values = chosenValues();
  if (values.target_language === "" && metadata.needs_language) {
    throw new Error("Choose a target language above.");
  }
  const splits = String(values.split_sentences ?? metadata.defaults?.split_sentences) === "true";
  let read = 0;
  for (const piece of splits ? pieces(whole) : [whole]) {
    const { invalid, ...part } = await ask({ file, text: piece, values }, signal);
    if (invalid) throw new Error(invalid);
    read += piece.length;
    if (part.status === 2) part.text ||= piece.replace(/[^\n]/g, ""); // keeps the lines in step
    if (read < whole.length) part.text = part.text.replace(SPACE_IN_CHINESE, "");
    yield { ...part, done: read / whole.length || 1 };
  }
}

/** Mono, at 16 kHz. The browser decodes the file, and changes its rate. */
async function samplesOf(picked) {
  const [context, bytes] = [new OfflineAudioContext(1, 1, SAMPLE_RATE), await bytesOf(picked)];
  const sound = await context.decodeAudioData(bytes).catch(() => {
    throw new Error(`${picked.name} is damaged, too long, or has no sound that this browser reads.`);
  });
  const [first, mono] = [sound.getChannelData(0), new Float32Array(sound.length)];
  for (let number = 0; number < sound.numberOfChannels; number++) {
    // A channel that is wired the wrong way round would cancel the first.
    const channel = sound.getChannelData(number);
    const sign = channel.reduce((sum, each, i) => sum + each * first[i], 0) < 0 ? -1 : 1;
    channel.forEach((each, i) => (mono[i] += (sign * each) / sound.numberOfChannels));
  }
  return mono;
}

async function* transcribe(picked, signal) {
  const [audio, values] = [await samplesOf(picked), chosenValues()];
  // A browser reads what there is of a file that is cut off, and says nothing.
  const seconds = (audio.length / SAMPLE_RATE).toFixed(1);
  if (!signal.aborted) element("audio-name").textContent = `${picked.name}: ${seconds} seconds`;
  const { invalid, ...part } = await ask({ file: model.file, audio, values }, signal);
  if (invalid) throw new Error(invalid);
  yield { ...part, done: 1 };
}

start(generate, transcribe);
element("model").addEventListener("change", ({ target }) => {
  const [picked] = target.files;
  target.value = ""; // or a file of the same name would make no event
  // It keeps a copy, since after Stop it needs the file again.
  if (picked) choose(picked.name, async () => new Blob([await bytesOf(picked)]));
});

const named = new URLSearchParams(location.search).get("model");
if (named) choose(named, (signal) => download(named, signal));
else run("Loading ONNX Runtime…", (signal) => ask({}, signal).then(() => ["Choose a model."]));
