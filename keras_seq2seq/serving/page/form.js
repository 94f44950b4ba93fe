// What the server's page and the page in export/js share. The latter gets a copy from `make`.

export const element = (id) => document.getElementById(id);
export const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

const [source, output, notice, progress] = ["source", "output", "notice", "progress"].map(element);
const NAMES = new Intl.DisplayNames("en", { type: "language", fallback: "none" });
const MOST_LISTED = 8;

let running; // the AbortController of the task in hand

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
 */
export function start(generate) {
  const submit = () => {
    if (!running) run("Generating…", (signal) => write(generate(source.value, signal), signal));
  };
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

async function write(parts, signal) {
  const found = new Map(); // the lines of each warning
  const hasLines = source.value.trim().includes("\n");
  let [line, count, kind] = [1, 0, "warning"];
  for await (const { text, status, warnings, notices = [], done } of parts) {
    signal.throwIfAborted();
    const isMarked = warnings.length && (count || done < 1);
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
export function describe({ name = "", checkpoint, prefix, languages } = {}, canChoose = false) {
  const { source, target, codes = [] } = languages ?? {};
  const written = canChoose || !target ? codes : [target];
  const facts = [
    checkpoint && `From ${checkpoint}.`,
    prefix && `Task: ${prefix.replace(/[\s:.]+$/, "")}.`,
    source && `Reads ${languageName(source)} by default.`,
    written.length && `Writes ${listed(written.map(languageName).sort())}.`,
  ];
  element("name").textContent = name || "Try a model";
  element("about").textContent = facts.filter(Boolean).join(" ");
  document.title = name || "Try a model";
}

/** Gives a `select` those languages, and keeps the user's choice if it can. */
export function offer(select, codes, usual) {
  const chosen = codes.includes(select.value) ? select.value : usual;
  const options = codes.map((code) => new Option(`${languageName(code)} (${code})`, code));
  options.sort((a, b) => a.text.localeCompare(b.text));
  select.replaceChildren(...(usual ? [] : [new Option("Choose…", "")]), ...options);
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
