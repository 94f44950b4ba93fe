// Writes a line of output for each line of standard input, with a file exported with --text.

import * as ort from "onnxruntime-node";

const STATUS = [null, "The output hit the length limit.", "Refused: invalid UTF-8, or too long."];
const decode = (tensor) => Buffer.from(tensor.data).toString().replace(/\0+$/, "");

async function main(path, ...rest) {
  if (!path || rest.length) throw new Error("Usage: node generate-text.js MODEL.onnx < input.txt");
  // At the default level it warns about every optional input.
  const session = await ort.InferenceSession.create(path, { logSeverityLevel: 3 });
  if (!session.inputNames.includes("text")) {
    throw new Error(`${path} takes no text. Export with --text, or give ids with generate.js.`);
  }
  let number = 0;
  for await (const line of lines(process.stdin)) {
    const bytes = Buffer.from(line, "latin1");
    const outputs = await session.run({ text: new ort.Tensor("uint8", bytes, [1, bytes.length]) });
    const [status, lost] = [Number(outputs.status.data[0]), decode(outputs.lost_text)];
    process.stdout.write(`${decode(outputs.output_text).replace(/[\r\n]/g, " ")}\n`);
    number++;
    if (status) console.error(`Line ${number}: ${STATUS[status]}`);
    if (lost) console.error(`Line ${number}: The model loses "${lost}". Export with --protect.`);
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
