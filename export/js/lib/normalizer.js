// What SentencePiece does to a text before it cuts it, and after it joins the pieces.

import { message, utf8 } from "./protobuf.js";

export const SPACE = "▁";

const SPEC = { table: 2, addsSpace: 3, squeezesSpaces: 4, escapesSpaces: 5 };

export class Normalizer {
  /** `spec` is a NormalizerSpec. The `verbatim` pieces are exempt from its replacements. */
  constructor(spec, verbatim = []) {
    const { table, addsSpace = 1, squeezesSpaces = 1, escapesSpaces = 1 } = message(spec, SPEC);
    Object.assign(this, { addsSpace, squeezesSpaces, escapesSpaces });
    this.table = table?.length ? new Replacements(table) : null;
    this.verbatim = verbatim
      .map((piece) => new TextEncoder().encode(piece))
      .sort((a, b) => b.length - a.length);
  }

  normalize(text) {
    if (!text) return "";
    if (this.table) text = this.#replace(new TextEncoder().encode(text));
    if (this.squeezesSpaces) text = text.replace(/ +/g, " ").replace(/^ /, "");
    if (this.addsSpace) text = ` ${text}`;
    if (this.escapesSpaces) text = text.replaceAll(" ", SPACE);
    if (this.squeezesSpaces) text = text.replace(this.escapesSpaces ? /▁+$/ : / $/, "");
    return text;
  }

  #replace(bytes) {
    const output = [];
    for (let at = 0; at < bytes.length;) {
      const kept = this.verbatim.find((piece) => piece.every((byte, i) => byte === bytes[at + i]));
      const match = kept ? [kept.length, kept] : this.table.longestMatch(bytes, at);
      const [length, replacement] = match ?? [1, [bytes[at]]];
      output.push(...replacement);
      at += length;
    }
    return utf8(Uint8Array.from(output));
  }
}

/**
 * A "precompiled charsmap": a size, a double-array trie of that size over UTF-8 bytes, and the
 * NUL-terminated replacements that its leaves point to.
 */
class Replacements {
  constructor(bytes) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.texts = bytes.subarray(4 + this.view.getUint32(0, true));
  }

  /** Returns how many bytes from `start` on are replaced, and by what. */
  longestMatch(bytes, start) {
    let match;
    let children = offset(this.#unit(0));
    for (let at = start; at < bytes.length; at++) {
      const node = children ^ bytes[at];
      const unit = this.#unit(node);
      if (label(unit) !== bytes[at]) break;
      children = node ^ offset(unit);
      if (hasLeaf(unit)) match = [at + 1 - start, this.#text(leafValue(this.#unit(children)))];
    }
    return match;
  }

  #unit(index) {
    return this.view.getUint32(4 + 4 * index, true);
  }

  #text(start) {
    return this.texts.subarray(start, this.texts.indexOf(0, start));
  }
}

// The bit fields of one unit of the trie.
const label = (unit) => unit & 0x800000ff;
const hasLeaf = (unit) => unit & 0x100;
const leafValue = (unit) => unit & 0x7fffffff;
const offset = (unit) => (unit >>> 10) << (unit & 0x200 ? 8 : 0);
