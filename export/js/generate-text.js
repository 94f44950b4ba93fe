// Writes a line of output for each line of standard input, with an ONNX file that takes text.

import * as ort from "onnxruntime-node";
import { Model } from "./model.js";

const USAGE = "Usage: node generate-text.js MODEL.onnx [OPTION=VALUE ...] < input.txt";

async function main(path, ...settings) {
  const pairs = settings.map((setting) => setting.match(/^([^=]+)=(.*)$/s)?.slice(1));
  if (!path || pairs.includes(undefined)) throw new Error(USAGE);
  const model = await Model.load(ort, path);
  const inputs = model.inputs(Object.fromEntries(pairs));
  let number = 0;
  for await (const line of lines(process.stdin)) {
    const { text, status, warnings } = await model.generate(Buffer.from(line, "latin1"), inputs);
    process.stdout.write(`${text.replace(/[\r\n]/g, " ")}\n`);
    number++;
    for (const warning of warnings) console.error(`Line ${number}: ${warning}`);
    if (status === 2) process.exitCode = 1;
  }
}

/** Latin-1 keeps each byte as it is, so that the model is the one to judge the UTF-8. */
async function* lines(stream, rest = "") {
  for await (const chunk of stream.setEncoding("latin1")) {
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
