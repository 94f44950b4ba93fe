// A SentencePiece vocabulary, for the models that keras-seq2seq trains or imports.

import { Normalizer, SPACE } from "./normalizer.js";
import { float32, message, repeated, utf8 } from "./protobuf.js";
import { bytePairSegmenter, unigramSegmenter } from "./segmenters.js";

// Field numbers and constants in sentencepiece_model.proto.
const MODEL = { pieces: 1, trainer: 2, normalizer: 3, denormalizer: 5 };
const PIECE = { text: 1, score: 2, type: 3 };
const TRAINER = { algorithm: 3, unknownSurface: 44 };
export const Type = { NORMAL: 1, UNKNOWN: 2, CONTROL: 3, USER_DEFINED: 4, UNUSED: 5, BYTE: 6 };
const SEGMENTERS = { 1: unigramSegmenter, 2: bytePairSegmenter };

const encoder = new TextEncoder();

export class SentencePieceVocabulary {
  wordStart = "";

  /** Pieces from `size` on decide how text is cut, but count as unknown. */
  constructor({ model, size = Infinity }) {
    const bytes = Uint8Array.from(atob(model), (character) => character.charCodeAt(0));
    const { trainer, normalizer, denormalizer } = message(bytes, MODEL);
    const { algorithm = 1, unknownSurface } = message(trainer, TRAINER);
    this.pieces = repeated(bytes, MODEL.pieces).map(readPiece);
    const ofType = (...types) => this.pieces.filter(({ type }) => types.includes(type));
    const spelling = ofType(Type.NORMAL, Type.USER_DEFINED);

    this.size = size;
    this.ids = new Map(spelling.map(({ text, id }) => [text, id]));
    this.byteIds = new Map(ofType(Type.BYTE).map((piece) => [byteOf(piece), piece.id]));
    this.unknownId = ofType(Type.UNKNOWN)[0].id;
    this.unknownSurface = unknownSurface ? utf8(unknownSurface) : " ⁇ ";
    this.segment = SEGMENTERS[algorithm](new Map(spelling.map(({ text, score }) => [text, score])));
    this.normalizer = new Normalizer(
      normalizer,
      ofType(Type.USER_DEFINED).map(({ text }) => text),
    );
    this.denormalizer = denormalizer && new Normalizer(denormalizer);
  }

  encode(text) {
    const ids = [];
    for (const piece of this.segment(this.normalizer.normalize(text))) {
      if (this.ids.has(piece)) {
        ids.push(this.ids.get(piece));
      } else if (this.byteIds.size) {
        for (const byte of encoder.encode(piece)) ids.push(this.byteIds.get(byte));
      } else if (ids.at(-1) !== this.unknownId) {
        ids.push(this.unknownId);
      }
    }
    return ids.map((id) => (id < this.size ? id : this.unknownId));
  }

  decode(ids) {
    const { addsSpace, squeezesSpaces } = this.normalizer;
    let dropsSpace = addsSpace || squeezesSpaces;
    let text = "";
    const bytes = [];
    for (const piece of ids.map((id) => this.pieces[id])) {
      if (piece.type === Type.BYTE) {
        bytes.push(byteOf(piece));
        continue;
      }
      text += spell(bytes.splice(0));
      if (piece.type === Type.UNKNOWN) {
        text += this.unknownSurface;
      } else if (piece.type !== Type.CONTROL) {
        const leading = dropsSpace && !text && piece.text.startsWith(SPACE);
        text += piece.text.slice(leading ? 1 : 0).replaceAll(SPACE, " ");
        dropsSpace &&= squeezesSpaces; // otherwise only the one that `encode` added goes
      }
    }
    text += spell(bytes);
    return this.denormalizer ? this.denormalizer.normalize(text) : text;
  }
}

function readPiece(bytes, id) {
  const { text, score, type = Type.NORMAL } = message(bytes, PIECE);
  const piece = { id, type, text: utf8(text), score: score ? float32(score) : 0 };
  // Real scores are log-probabilities, so this one beats any other way to spell the piece.
  return type === Type.USER_DEFINED ? { ...piece, score: 0.1 * (text.length - 1) } : piece;
}

const byteOf = (piece) => Number(piece.text.slice(1, -1)); // of "<0x41>"

/** SentencePiece gives a U+FFFD for each stray byte, where TextDecoder gives one for several. */
function spell(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length;) {
    const [character] = utf8(Uint8Array.from(bytes.slice(at, at + 4)));
    const own = encoder.encode(character);
    at += own.every((byte, i) => byte === bytes[at + i]) ? own.length : 1;
    text += character;
  }
  return text;
}
