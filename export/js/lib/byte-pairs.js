// Byte-level BPE, as in BART. Each byte stands as one printable character, and a SentencePiece
// model merges those within a word.

import { utf8 } from "./protobuf.js";
import { SentencePieceVocabulary, Type } from "./sentencepiece.js";

// JavaScript's own \s has U+FEFF and lacks U+0085, unlike that of other languages.
const WORD = new RegExp(
  String.raw`'(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
    .replaceAll("\\s", "\\p{White_Space}")
    .replaceAll("\\S", "\\P{White_Space}"),
  "gu",
);

const ALL_BYTES = [...Array(256).keys()];
const UNPRINTABLE = ALL_BYTES.filter((b) => b <= 0x20 || (b >= 0x7f && b <= 0xa0) || b === 0xad);
const CHARACTERS = ALL_BYTES.map((byte) =>
  String.fromCharCode(UNPRINTABLE.includes(byte) ? 256 + UNPRINTABLE.indexOf(byte) : byte),
);

export class BytePairVocabulary extends SentencePieceVocabulary {
  wordStart = " ";

  encode(text) {
    return (text.match(WORD) ?? [])
      .map((word) => Array.from(new TextEncoder().encode(word), (b) => CHARACTERS[b]).join(""))
      .flatMap((word) => super.encode(word))
      .filter((id) => id !== this.unknownId);
  }

  decode(ids) {
    const pieces = ids.map((id) => this.pieces[id]).filter(({ type }) => type === Type.NORMAL);
    const characters = pieces.map(({ text }) => text).join("");
    return utf8(Uint8Array.from(characters, (character) => CHARACTERS.indexOf(character)));
  }
}
