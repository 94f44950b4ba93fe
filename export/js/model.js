// Runs an ONNX file that takes text or audio. `ort` is onnxruntime-node or onnxruntime-web.

const WARNINGS = {
  1: "The output hit the length limit.",
  2:
    "Refused: the text is too long or not UTF-8, an option is invalid, or target_language " +
    "is missing or unknown.",
  3: "A variable, tag or glossary term is missing from the output or out of place.",
  4: "A number of the source is missing from the output or changed.",
  5: "The output seems to leave out part of the source.",
  6: "The output repeats itself.",
  7: "The source is longer than any that the summariser was trained on.",
};

const SOURCES = ["text", "audio"];
const REFUSED_AUDIO = "Refused: the audio is too long or damaged, or an option is invalid.";

// For each type of input: what an option's value must be, and how to read it.
const TYPES = {
  uint8: ["a text", /^/, (value) => new TextEncoder().encode(value)],
  bool: ["true or false", /^(true|false)$/, (value) => [value === "true"]],
  int64: ["a whole number", /^-?\d{1,18}$/, (value) => [BigInt(value)]],
  float32: ["a number", /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i, (value) => [Number(value)]],
  ids: ["ids, with commas between", /^(\d{1,18}(,\d{1,18})*)?$/, readIds],
};

function readIds(value) {
  return value ? value.split(",").map(BigInt) : [];
}

const decode = (tensor) =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(tensor.data).replace(/\0+$/, "");

export class Model {
  /** `file` is a path in Node, or else the file's bytes. */
  static async load(ort, file) {
    // At the default level it warns about every optional input.
    const session = await ort.InferenceSession.create(file, { logSeverityLevel: 3 }).catch(
      (error) => {
        const cause = error.message ?? error;
        throw new Error(`The file is not an ONNX file, or cannot be loaded: ${cause}`);
      },
    );
    if (!session.inputNames.some((name) => SOURCES.includes(name))) {
      const takes = session.inputNames.includes("source_ids") ? "ids, not text" : "no text";
      throw new Error(
        `This file takes ${takes}. Export the model again, without --no-text: ` +
          "keras-seq2seq export MODEL --out FILE.onnx",
      );
    }
    return new Model(ort, session);
  }

  constructor(ort, session) {
    Object.assign(this, { ort, session, speech: session.inputNames.includes("audio") });
    /** The options that were named with --input at export. The session lists no optional input. */
    this.options = session.inputMetadata
      .filter(({ name }) => !SOURCES.includes(name))
      .map(({ name, type, shape }) => {
        const kind = type === "int64" && shape.length ? "ids" : type;
        return { name, type, kind, scalar: !shape.length, expects: TYPES[kind][0] };
      });
  }

  /** Takes a string for each of `options`, by name. Returns the tensors that `generate` takes. */
  inputs(values = {}) {
    const names = this.options.map(({ name }) => name);
    const other = Object.keys(values).find((name) => !names.includes(name));
    if (other !== undefined) {
      // onnxruntime-node would silently ignore it.
      const required = [this.speech ? "audio" : "text", ...names].join(", ");
      throw new Error(
        `${other} is not a required input of this file, which takes ${required}. ` +
          `To set an option here, export with --input ${other}.`,
      );
    }
    const tensors = this.options.map(({ name, type, kind, scalar, expects }) => {
      const [value, [, pattern, read]] = [values[name], TYPES[kind]];
      if (value === undefined) throw new Error(`This file needs ${name}=VALUE.`);
      if (!pattern.test(value)) throw new Error(`${name} must be ${expects}; got "${value}".`);
      const data = read(value);
      return [name, new this.ort.Tensor(type, data, scalar ? [] : [data.length])];
    });
    return Object.fromEntries(tensors);
  }

  /** Takes a text's UTF-8 bytes. */
  async generate(bytes, inputs = this.inputs()) {
    if (this.speech) throw new Error("This is a speech model. It takes audio, and no text.");
    const text = new this.ort.Tensor("uint8", bytes, [1, bytes.length]);
    const outputs = await this.session.run({ ...inputs, text });
    const [status, lost] = [Number(outputs.status.data[0]), decode(outputs.lost_text)];
    const warnings = [];
    if (status) warnings.push(WARNINGS[status] ?? `The output has the unknown status ${status}.`);
    if (lost) warnings.push(`The model loses "${lost}".`);
    return { text: decode(outputs.output_text), status, warnings };
  }

  /** Takes a Float32Array of mono samples at 16 kHz. */
  async transcribe(samples, inputs = this.inputs()) {
    const audio = new this.ort.Tensor("float32", samples, [1, samples.length]);
    const outputs = await this.session.run({ ...inputs, audio });
    const status = Number(outputs.status.data[0]);
    const warning = status === 2 ? REFUSED_AUDIO : WARNINGS[status];
    const warnings = status ? [warning ?? `The output has the unknown status ${status}.`] : [];
    return { text: decode(outputs.output_text).trim(), status, warnings };
  }
}
