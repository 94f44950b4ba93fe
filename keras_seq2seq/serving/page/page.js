const WARNINGS = {
  1: "An output hit the length limit.",
  2: "The model refused the text.",
  3: "A variable, tag or glossary term is missing from the output or out of place.",
  4: "A number of the source is missing from the output or changed.",
  5: "The output seems to leave out part of the source.",
  6: "The output repeats itself.",
  7: "The source is longer than any that the summariser was trained on.",
};

const [key, source, language, stop, output, notice] = [
  "key",
  "source",
  "language",
  "stop",
  "output",
  "notice",
].map((id) => document.getElementById(id));
let running = new AbortController();

async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** The server's words name the API's option, so point to the field that sets it. */
function explained(error) {
  if (language.value || language.parentElement.hidden || !error.includes("target_language")) {
    return error;
  }
  language.focus();
  return `Choose a target language above.\n${error}`;
}

function* warnings({ notices = [], error, status, lost_text }) {
  yield* notices;
  if (error) yield explained(error);
  else if (status) yield WARNINGS[status] ?? `The output has the unknown status ${status}.`;
  if (lost_text) yield `The model loses "${lost_text}".`;
}

async function generate(signal) {
  const request = { texts: [source.value], stream: true, n_best: 1 };
  const response = await fetch("v1/generate", {
    method: "POST",
    headers: key.value ? { Authorization: `Bearer ${key.value}` } : {},
    body: JSON.stringify({ ...request, target_language: language.value || null }),
    signal,
  });
  if (!response.ok) return explained((await response.json()).error);
  const found = [];
  for await (const line of jsonLines(response)) {
    signal.throwIfAborted();
    output.append(line.text ?? "");
    found.push(...warnings(line));
  }
  return [...new Set(found)].join("\n") || "Done.";
}

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  running.abort();
  const own = (running = new AbortController());
  output.textContent = "";
  notice.textContent = "Generating…";
  const ending = await generate(own.signal).catch((error) =>
    own.signal.aborted ? "Stopped." : `The request failed: ${error.message}`,
  );
  if (running === own) notice.textContent = ending;
});
stop.addEventListener("click", () => running.abort());

// The API's description says whether there is a key, and which languages the model has.
const route = (await (await fetch("openapi.json")).json()).paths["/v1/generate"].post;
const { schema } = route.requestBody.content["application/json"];
const codes = schema.properties.target_language.examples ?? [];
language.append(...codes.map((code) => new Option(code)));
language.parentElement.hidden = codes.length === 0;
key.parentElement.hidden = !route.security;
