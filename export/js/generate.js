// Writes a line of output for each line of standard input, with a file that takes ids.
//
//   node generate.js model.onnx [beam_size=1 ...] < input.txt

import { readFile } from "node:fs/promises";

import * as ort from "onnxruntime-node";

import { Generator, Status, WARNINGS } from "./lib/generator.js";
import { takesText } from "./takes-text.js";

const USAGE = "Usage: node generate.js MODEL.onnx [OPTION=VALUE ...] < input.txt";

async function main(path, ...settings) {
  if (!path) throw new Error(USAGE);
  const options = Object.fromEntries(settings.map(parseSetting));
  const bytes = await readFile(path);
  if (takesText(bytes)) throw new Error(`${path} was exported with --text. Use generate-text.js.`);
  const generator = await Generator.load(ort, bytes);
  let number = 0;
  for await (const line of lines(process.stdin)) {
    number++;
    const { text, status, warning } = await generator
      .generate(line, options)
      .catch((error) => ({ text: "", status: Status.INVALID_INPUT, warning: error.message }));
    process.stdout.write(`${text.replace(/[\r\n]/g, " ")}\n`);
    if (status !== Status.FINISHED) console.error(`Line ${number}: ${warning ?? WARNINGS[status]}`);
    if (status === Status.INVALID_INPUT) process.exitCode = 1;
  }
}

function parseSetting(setting) {
  const [name, value] = setting.split("=");
  try {
    return [name, JSON.parse(value)];
  } catch {
    throw new Error(`Expected an option such as beam_size=1 or protect=true; got ${setting}.`);
  }
}

/** Only a line feed ends a line. readline would also end one at a stray carriage return. */
async function* lines(stream) {
  let rest = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const whole = (rest + chunk).split(/\r?\n/);
    rest = whole.pop();
    yield* whole;
  }
  if (rest) yield rest;
}

await main(...process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
