// Just enough of the protobuf wire format to look into ONNX and SentencePiece files.

const VARINT = 0;
const FIXED_64 = 1;
const SIZED = 2;
const FIXED_32 = 5;

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Unlike the default decoder, it keeps a leading U+FEFF. */
export const utf8 = (bytes) => decoder.decode(bytes);

export const float32 = (bytes) => new DataView(bytes.buffer, bytes.byteOffset).getFloat32(0, true);

/** Yields each field's number, its value (a number, or a view of `bytes`) and where it starts. */
export function* fields(bytes) {
  let at = 0;

  function take(size) {
    if (at + size > bytes.length) throw new Error("The file is damaged or cut short.");
    return bytes.subarray(at, (at += size));
  }

  function varint() {
    let value = 0;
    for (let scale = 1; scale < 2 ** 64; scale *= 128) {
      const [byte] = take(1);
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
    throw new Error("The file is damaged.");
  }

  const readers = {
    [VARINT]: varint,
    [FIXED_64]: () => take(8),
    [SIZED]: () => take(varint()),
    [FIXED_32]: () => take(4),
  };
  while (at < bytes.length) {
    const start = at;
    const key = varint();
    if (!readers[key % 8]) throw new Error("The file is damaged, or is not an ONNX file.");
    yield { number: Math.floor(key / 8), value: readers[key % 8](), start };
  }
}

/** The values of a repeated field. */
export function repeated(bytes, number) {
  return [...fields(bytes)].filter((field) => field.number === number).map(({ value }) => value);
}

/** Picks fields by number and names them, as in `message(bytes, { key: 1, value: 2 })`. */
export function message(bytes, numbers) {
  const values = [];
  for (const { number, value } of fields(bytes ?? [])) values[number] = value;
  return Object.fromEntries(Object.entries(numbers).map(([name, n]) => [name, values[n]]));
}
