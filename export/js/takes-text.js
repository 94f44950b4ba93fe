import { message, repeated, utf8 } from "./lib/protobuf.js";

/** Whether the bytes of an ONNX file were exported with --text. The numbers are onnx.proto's. */
export function takesText(bytes) {
  const inputs = repeated(message(bytes, { graph: 7 }).graph ?? [], 11);
  return inputs.some((input) => utf8(message(input, { name: 1 }).name) === "text");
}
