// SentencePiece's two ways to cut a normalized text into pieces. Each takes a Map from a piece to
// its score. A character that no piece covers comes back as a piece of its own.

const UNKNOWN_PENALTY = 10;

/** Byte-pair encoding: joins the best pair of neighbours, again and again. */
export function bytePairSegmenter(scores) {
  function segmentWord(word) {
    const pieces = [...word];
    const gain = (i) => (i + 1 < pieces.length ? scores.get(pieces[i] + pieces[i + 1]) : null);
    const gains = pieces.map((_, i) => gain(i) ?? -Infinity);
    for (;;) {
      const best = gains.reduce((top, each, i) => (each > gains[top] ? i : top), 0);
      if (!(gains[best] > -Infinity)) return pieces;
      pieces.splice(best, 2, pieces[best] + pieces[best + 1]);
      gains.splice(best, 2, gain(best) ?? -Infinity);
      if (best > 0) gains[best - 1] = gain(best - 1) ?? -Infinity;
    }
  }
  // No piece has a space inside it, and a word at a time is much faster.
  return (text) => text.split(/(?=▁)/).flatMap(segmentWord);
}

/** The unigram model: finds the pieces with the highest total score. */
export function unigramSegmenter(scores) {
  const longest = [...scores.keys()].reduce((most, piece) => Math.max(most, piece.length), 1);
  const unknownScore = [...scores.values()].reduce((a, b) => Math.min(a, b)) - UNKNOWN_PENALTY;

  return (text) => {
    const characters = [...text];
    const best = [{ total: 0 }]; // for each position, the best way to get there
    for (let start = 0; start < characters.length; start++) {
      let piece = "";
      for (let end = start + 1; end <= Math.min(start + longest, characters.length); end++) {
        piece += characters[end - 1];
        const score = scores.get(piece) ?? (end === start + 1 ? unknownScore : null);
        if (score === null) continue;
        // SentencePiece adds in float32, and its rounding decides ties such as "..." has.
        const total = Math.fround(best[start].total + Math.fround(score));
        if (!best[end] || total > best[end].total) best[end] = { total, piece, start };
      }
    }
    const pieces = [];
    for (let end = characters.length; end > 0; end = best[end].start) pieces.push(best[end].piece);
    return pieces.reverse();
  };
}
