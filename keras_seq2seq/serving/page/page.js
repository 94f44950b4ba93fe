import { bytesOf, describe, element, offer, run, start } from "./form.js";

const WARNINGS = {
  1: "The output hit the length limit.",
  3: "A variable, tag or glossary term is missing from the output or out of place.",
  4: "A number of the source is missing from the output or changed.",
  5: "The output seems to leave out part of the source.",
  6: "The output repeats itself.",
  7: "The source is longer than any that the summariser was trained on.",
};
const UNREACHABLE = "The server cannot be reached. Check that it is running, and try again.";

const [key, from, into] = ["key", "source-language", "target-language"].map(element);

/** Returns the server's own answer of 200. Any other is an error, in words for a person. */
async function ask(path, options) {
  const given = key.value.trim();
  if (/[^!-~]/.test(given)) throw keyError(); // it could not even be sent
  const headers = given ? { Authorization: `Bearer ${given}` } : {};
  const response = await fetch(path, { headers, ...options }).catch(unreachable);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({})); // a proxy answers in HTML
  const cause = error?.message ?? error;
  if (typeof cause === "string") throw response.status === 401 ? keyError() : new Error(cause);
  const code = `A proxy answered with HTTP ${response.status}.`;
  throw new Error(response.status >= 500 ? `${UNREACHABLE} ${code}` : code);
}

function unreachable() {
  throw new Error(UNREACHABLE);
}

function keyError() {
  key.parentElement.hidden = false;
  if (!key.value) key.focus();
  const cause = key.value ? "The server refuses this key." : "This server needs an API key.";
  return new Error(`${cause} Ask whoever runs it for the key, and enter it above.`);
}

/** It is asked each time, since the server may have restarted with another model. */
async function refresh(signal) {
  const info = await (await ask("v1/info", { signal })).json().catch(unreachable);
  const { source, target, codes = [] } = info.languages ?? {};
  describe(info, true);
  if (info.speech) {
    offer(from, info.speech.codes, info.speech.language, "Detect");
    offer(into, info.speech.translates ? ["en"] : [], null, "The same");
  } else {
    offer(from, source ? codes : [], source);
    offer(into, codes, target);
  }
  for (const each of [from, into]) {
    each.parentElement.hidden = ![...each.options].some(({ value }) => value);
  }
  return info;
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(unreachable);
  let rest = "";
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines;
  }
}

function* warningsOf({ error, status, lost_text }) {
  if (error?.includes("target_language") && !into.value) {
    into.focus();
    yield "Choose a target language above."; // the server's words are for a programmer
  } else if (error) yield error;
  else if (status) yield WARNINGS[status] ?? `The output has the unknown status ${status}.`;
  if (lost_text) yield `The model loses "${lost_text}".`;
}

async function* generate(text, signal) {
  await refresh(signal);
  const languages = { source_language: from.value || null, target_language: into.value || null };
  const body = JSON.stringify({ texts: [text], stream: true, n_best: 1, ...languages });
  let count = 0;
  for await (const json of linesOf(await ask("v1/generate", { method: "POST", body, signal }))) {
    const line = JSON.parse(json);
    if (line.index === undefined) throw new Error(line.error);
    count++;
    yield { ...line, warnings: [...warningsOf(line)], done: count / (count + line.remaining) };
    if (!line.remaining) return;
  }
  unreachable(); // a proxy may end a broken stream as if it were whole
}

async function* transcribe(file, signal) {
  const { speech } = await refresh(signal);
  if (!speech) throw new Error("The server now has a model that takes text.");
  // The server refuses it too, but a browser that is still sending would miss the answer.
  if (file.size > speech.max_bytes - 1000) {
    throw new Error(`A file may have ${speech.max_bytes / 2 ** 20} MiB at most. Try MP3 or Opus.`);
  }
  const body = new FormData();
  body.set("file", new Blob([await bytesOf(file)]));
  body.set("language", from.value);
  body.set("stream", "true");
  const path = `v1/audio/${into.value ? "translations" : "transcriptions"}`;
  for await (const line of linesOf(await ask(path, { method: "POST", body, signal }))) {
    if (line.startsWith(":")) yield { text: "", warnings: [], done: Number(line.slice(1)) };
    const event = line.startsWith("data:") ? JSON.parse(line.slice(5)) : {};
    if (event.error) throw new Error(event.error.message);
    if (event.type === "transcript.text.done") return yield { ...event, warnings: [], done: 1 };
  }
  unreachable();
}

start(generate, transcribe);
key.addEventListener("change", () => refresh().catch(() => {})); // Generate says what is wrong
run("Connecting…", (signal) => refresh(signal).then(() => [""]));
