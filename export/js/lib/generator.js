// Text to text with an exported ONNX file. The search itself is inside the file.

import { readMetadata, requireInputs } from "./onnx-file.js";
import { TextRules } from "./text-rules.js";
import { Tokenizer } from "./tokenizer.js";

export const Status = { FINISHED: 0, HIT_LENGTH_LIMIT: 1, INVALID_INPUT: 2 };

export const WARNINGS = {
  [Status.HIT_LENGTH_LIMIT]: "The output hit the length limit. max_length raises it.",
  [Status.INVALID_INPUT]: "The model refused: the text or an option is past its limits.",
};

const MAX_CHARACTERS = 100_000; // in one search, since merging a very long word takes minutes
const SEED_STEP = 1_000_003; // from one sentence to the next, as in Python

export class Generator {
  /** `ort` is onnxruntime-node or onnxruntime-web. `bytes`, a Uint8Array, is changed in place. */
  static async load(ort, bytes) {
    const metadata = readMetadata(bytes);
    if (!metadata.tokenizer || metadata.sources.kind !== "tokens") {
      throw new Error("This model takes ids or vectors, and not text.");
    }
    requireInputs(bytes, [...Object.keys(metadata.defaults), "constraint_ids", "row_seeds"]);
    // At the default level it warns about every input that is still optional.
    const session = await ort.InferenceSession.create(bytes, { logSeverityLevel: 3 });
    return new Generator(ort, session, metadata);
  }

  constructor(ort, session, metadata) {
    Object.assign(this, { ort, session, metadata });
    this.tokenizer = new Tokenizer(metadata.tokenizer);
    this.rules = new TextRules(metadata.text_rules, metadata.defaults.glossary);
  }

  /** Returns `{ text, status }`. Options such as `{ beam_size: 1 }` override the file's own. */
  async generate(text, given = {}) {
    const options = this.#options(given);
    if (!options.split_sentences) return this.#search(text, options, 0);

    const outputs = [];
    for (const [i, { sentence, gap }] of this.rules.split(text).entries()) {
      outputs.push({ ...(await this.#search(sentence, options, (i * SEED_STEP) % 2 ** 31)), gap });
    }
    const status = outputs.reduce((worst, each) => Math.max(worst, each.status), Status.FINISHED);
    return { text: status === Status.INVALID_INPUT ? "" : this.rules.join(outputs), status };
  }

  /** Frees the runtime's copy of the model. */
  release() {
    return this.session.release();
  }

  #options(given) {
    const { defaults } = this.metadata;
    const inputs = this.session.inputNames.filter((name) => name in defaults);
    const names = [...inputs, "split_sentences", "protect"];
    for (const [name, value] of Object.entries(given)) {
      if (!names.includes(name)) {
        throw new Error(`${name} is not an option of this model. They are: ${names.join(", ")}.`);
      }
      if (typeof value !== typeof defaults[name]) {
        throw new Error(`${name} must be a ${typeof defaults[name]}; got ${typeof value}.`);
      }
    }
    return { ...defaults, ...given };
  }

  async #search(text, options, seed) {
    const outputs = await this.session.run(
      this.#feeds({
        ...options,
        source_ids: [this.#sourceIds(text)],
        constraint_ids: [this.#constraintIds(text, options.protect)],
        row_seeds: [seed],
      }),
    );
    const best = outputs.output_ids.data.slice(0, Number(outputs.output_lengths.data[0]));
    return {
      text: this.tokenizer.decode(Array.from(best, Number)),
      status: Number(outputs.status.data[0]),
    };
  }

  #sourceIds(text) {
    const limit = this.metadata.max_source_length;
    const ids =
      text.length <= MAX_CHARACTERS && this.tokenizer.encode(this.rules.isBlank(text) ? "" : text);
    if (!ids || ids.length > limit) {
      throw new Error(`The text is too long: the model takes at most ${limit} tokens. Split it.`);
    }
    return ids;
  }

  /** A row of ids for each term that the output needs. A row of padding asks for nothing. */
  #constraintIds(text, protect) {
    const spans = protect ? this.rules.protectedSpans(text) : [];
    const terms = [
      ...this.rules.glossaryIds(text),
      ...spans.map((span) => this.tokenizer.encodeTerm(span)),
    ];
    const length = terms.reduce((most, ids) => Math.max(most, ids.length), 1);
    const padded = (ids) => Array.from({ length }, (_, i) => ids[i] ?? this.metadata.pad_id);
    return (terms.length ? terms : [[]]).map(padded);
  }

  /** A tensor for each input of the graph, from numbers and nested arrays. */
  #feeds(values) {
    const tensors = this.session.inputMetadata.map(({ name, type }) => [
      name,
      new this.ort.Tensor(type, [values[name]].flat(Infinity), shapeOf(values[name])),
    ]);
    return Object.fromEntries(tensors);
  }
}

const shapeOf = (value) => (Array.isArray(value) ? [value.length, ...shapeOf(value[0])] : []);
