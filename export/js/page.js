// The web page. It takes a file that the user picks, or one named as in index.html?model=a.onnx.

// A worker that starts from a blob is bound by this page's Content-Security-Policy. Others are not.
const START = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
const WORKER = URL.createObjectURL(new Blob([START], { type: "text/javascript" }));

const element = (id) => document.getElementById(id);
let file; // the model, once it has loaded
let worker;
let running; // the AbortController of the task in hand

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

/** Runs `task` in place of any other, then shows what it returns or throws. */
async function run(notice, task) {
  running?.abort();
  const own = (running = new AbortController());
  element("output").textContent = "";
  show(notice);
  const ending = await task(own.signal).catch((error) =>
    own.signal.aborted ? "Stopped." : error.message,
  );
  if (running !== own) return;
  running = undefined;
  if (!file) element("model").value = ""; // so that the same file can be picked again
  show(ending);
}

function show(notice) {
  element("notice").textContent = notice;
  element("progress").hidden = !running;
  // A button that is `disabled` would lose the keyboard's focus.
  element("generate").setAttribute("aria-disabled", Boolean(running || !file));
  element("stop").setAttribute("aria-disabled", !running);
}

/** `open` returns a Blob. */
function load(name, open) {
  file = undefined;
  element("options").replaceChildren();
  run(`Loading ${name}…`, async (signal) => {
    endWorker(); // frees the model before
    const opened = await open(signal);
    const { options } = await ask({ file: opened }, signal);
    element("options").replaceChildren(...options.flatMap(field));
    file = opened;
    return `Loaded ${name}.`;
  });
}

/** The label and the field for an option that the file requires. */
function field({ name, expects }) {
  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const id = `option-${name}`;
  const textContent = name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
  const placeholder = name.endsWith("_language") ? "a code, such as de" : expects;
  return [
    create("label", { htmlFor: id, textContent }),
    create("input", { id, name, placeholder, autocapitalize: "none", spellcheck: false }),
  ];
}

async function download(name, signal) {
  const url = new URL(name, location.href);
  if (url.origin !== location.origin) throw new Error("The model must be on this page's own site.");
  const response = await fetch(url, { signal });
  if (!response.ok) throw new Error(`${name} cannot be fetched: HTTP ${response.status}.`);
  return response.blob();
}

async function generate(signal) {
  const fields = [...element("options").querySelectorAll("input")];
  const values = Object.fromEntries(fields.map(({ name, value }) => [name, value]));
  const { text, warnings } = await ask({ file, text: element("source").value, values }, signal);
  element("output").textContent = text; // never innerHTML: a model can write any markup
  return warnings.join("\n") || "Done.";
}

element("model").addEventListener("change", ({ target }) => {
  const [picked] = target.files;
  if (picked) load(picked.name, () => picked);
});
element("generate").addEventListener("click", () => {
  if (file && !running) run("Generating…", generate);
});
element("stop").addEventListener("click", () => running?.abort());

const named = new URLSearchParams(location.search).get("model");
if (named) load(named, (signal) => download(named, signal));
else run("Loading ONNX Runtime…", (signal) => ask({}, signal).then(() => "Choose a model."));
