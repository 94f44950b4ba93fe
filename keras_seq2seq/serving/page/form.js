// What the server's page and the page in export/js share. The latter gets a copy from `make`.

export const element = (id) => document.getElementById(id);
export const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

const HEADING = `<h1 id="name">Try a model</h1><p id="about"></p>`;
const INPUT = `
  <div id="of-text">
    <label for="source">Text</label>
    <textarea id="source" dir="auto" rows="6" autofocus></textarea>
  </div>
  <div id="of-audio" hidden>
    <label class="picker">Choose an audio file… <input id="audio" type="file" /></label>
    <p id="audio-name" dir="auto"></p>
  </div>
  <div class="actions">
    <button id="generate" aria-keyshortcuts="Control+Enter">Generate</button>
    <button id="stop">Stop</button>
    <small id="shortcut">Ctrl+Enter generates</small>
    <progress id="progress" aria-label="Progress" hidden></progress>
  </div>`;
const OUTPUT = `
  <div class="actions">
    <label for="output">Output</label>
    <button id="copy">Copy</button>
  </div>
  <output id="output" dir="auto"></output>`;

document.querySelector("main").insertAdjacentHTML("afterbegin", HEADING);
element("notice").insertAdjacentHTML("beforebegin", INPUT);
element("notice").insertAdjacentHTML("afterend", OUTPUT);

const [source, output, notice, progress] = ["source", "output", "notice", "progress"].map(element);
const NAMES = new Intl.DisplayNames("en", { type: "language", fallback: "none" });
const MOST_LISTED = 8;

let running; // the AbortController of the task in hand
let recording; // the File that the user picked
const takesAudio = () => !element("of-audio").hidden;

/** Runs `task` in place of any other. It returns a notice and its kind, or throws an error. */
export async function run(meanwhile, task) {
  running?.abort();
  const own = (running = new AbortController());
  output.replaceChildren();
  progress.removeAttribute("value");
  show(meanwhile);
  const [words, kind] = await task(own.signal).catch((error) => {
    const cause = own.signal.aborted ? "Stopped." : error.message;
    const rest = output.textContent ? "\nThe output is incomplete." : "";
    return [cause + rest, own.signal.aborted ? "warning" : "error"];
  });
  if (running !== own) return;
  running = undefined;
  show(words, kind);
  if (kind) notice.scrollIntoView({ block: "nearest" });
}

function show(words, kind = "") {
  notice.textContent = words;
  notice.className = kind;
  progress.hidden = !running;
  element("copy").textContent = "Copy";
  // A button that is `disabled` would lose the keyboard's focus.
  element("generate").setAttribute("aria-disabled", Boolean(running));
  element("stop").setAttribute("aria-disabled", !running);
}

/**
 * `generate(text, signal)` yields the output in parts. Each has a `text`, a `status`, its
 * `warnings`, and the share of the work that is `done`. `notices` concern the whole text.
 * For a speech model, `transcribe(file, signal)` does the same.
 */
export function start(generate, transcribe) {
  const work = async (signal) => {
    if (!takesAudio()) return write(generate(source.value, signal), signal, source.value);
    if (!recording) throw new Error("Choose an audio file first.");
    const outcome = await write(transcribe(recording, signal), signal);
    return output.textContent || outcome[1] ? outcome : ["No speech was found.", "warning"];
  };
  const restart = () => run(takesAudio() ? "Transcribing…" : "Generating…", work);
  const submit = () => running || restart();
  element("audio").addEventListener("change", ({ target }) => {
    recording = target.files[0] ?? recording;
    target.value = ""; // or a file of the same name would make no event
    element("audio-name").textContent = recording?.name;
    restart();
  });
  element("generate").addEventListener("click", submit);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit();
  });
  element("stop").addEventListener("click", () => running?.abort());
  element("copy").addEventListener("click", copy);
  show("");
}

async function write(parts, signal, input = "") {
  const found = new Map(); // the lines of each warning
  const hasLines = input.trim().includes("\n");
  let [line, count, kind] = [1, 0, "warning"];
  for await (const { text, status, warnings, notices = [], done } of parts) {
    signal.throwIfAborted();
    const isMarked = input && warnings.length && (count || done < 1);
    output.append(isMarked ? create("mark", { textContent: text }) : text); // never as HTML
    for (const each of notices) found.set(each, new Set());
    for (const each of warnings) found.set(each, (found.get(each) ?? new Set()).add(line));
    if (status === 2) kind = "error";
    line += text.split("\n").length - 1;
    count++;
    progress.value = done;
  }
  const placed = [...found].map(([words, lines]) =>
    hasLines && count > 1 && lines.size
      ? `${lines.size > 1 ? "Lines" : "Line"} ${listed([...lines])}: ${words}`
      : words,
  );
  return found.size ? [placed.join("\n"), kind] : ["Done."];
}

/** A picked file can be read only until it changes on disk. */
export function bytesOf(picked) {
  return picked.arrayBuffer().catch(() => {
    throw new Error(`${picked.name} cannot be read, or has changed. Choose it again.`);
  });
}

async function copy() {
  if (!output.textContent) return;
  try {
    await navigator.clipboard.writeText(output.textContent);
  } catch {
    // Plain HTTP has no clipboard, except on loopback.
    getSelection().selectAllChildren(output);
    if (!document.execCommand("copy")) return;
  }
  element("copy").textContent = "Copied";
}

/** Names the model and its languages. `canChoose` if the user picks the target language. */
export function describe(model = {}, canChoose = false) {
  const { name = "", checkpoint, prefix, languages, speech } = model;
  const { source, target, codes = [] } = languages ?? {};
  const written = canChoose || !target ? codes : [target];
  const facts = [
    checkpoint && `From ${checkpoint}.`,
    speech && "Writes down what is said in an audio file or a video.",
    prefix && `Task: ${prefix.replace(/[\s:.]+$/, "")}.`,
    source && `Reads ${languageName(source)} by default.`,
    written.length && `Writes ${listed(written.map(languageName).sort())}.`,
  ];
  element("name").textContent = name || "Try a model";
  element("about").textContent = facts.filter(Boolean).join(" ");
  document.title = name || "Try a model";
  element("of-audio").hidden = !speech;
  element("of-text").hidden = Boolean(speech);
  element("generate").textContent = speech ? "Transcribe" : "Generate";
  element("shortcut").textContent = speech ? "" : "Ctrl+Enter generates";
}

/** Gives a `select` those languages, and keeps the user's choice if it can. `none` names no choice. */
export function offer(select, codes, usual, none = "Choose…") {
  const chosen = codes.includes(select.value) ? select.value : usual;
  const options = codes.map((code) => new Option(`${languageName(code)} (${code})`, code));
  options.sort((a, b) => a.text.localeCompare(b.text));
  select.replaceChildren(...(usual ? [] : [new Option(none, "")]), ...options);
  select.value = chosen ?? "";
}

function languageName(code) {
  try {
    return NAMES.of(code.replace(/_(XX|AR)$/, "").replaceAll("_", "-")) ?? code; // mBART's regions
  } catch {
    return code; // a model may have tags of its own
  }
}

function listed(items) {
  const rest = items.length > MOST_LISTED ? ` and ${items.length - MOST_LISTED} more` : "";
  return items.slice(0, MOST_LISTED).join(", ") + rest;
}
