// Sentences, glossary terms and protected spans, by the patterns in an exported file.

const BREAK = "\ufdd2"; // what the rules put after each sentence

export class TextRules {
  /** `glossary` maps a source term's words, joined by spaces, to the ids of its target term. */
  constructor(rules, glossary) {
    this.markBreaks = replacer(rules.split);
    this.sentenceOf = replacer(rules.sentence);
    this.gapOf = replacer(rules.gap);
    this.resolveBreaks = replacer(rules.join);
    this.spaceWords = replacer(rules.words);
    this.blank = new RegExp(`^${rules.white}*$`, "u");
    this.protected = new RegExp(rules.protected, "gu");
    this.glossary = new Map(Object.entries(glossary ?? {}));
    this.mostWords = [...this.glossary.keys()].reduce(
      (most, term) => Math.max(most, term.split(" ").length),
      0,
    );
  }

  isBlank(text) {
    return this.blank.test(text);
  }

  /** Each sentence, and the gap after it: its line breaks and indentation. */
  split(text) {
    const parts = this.markBreaks(this.isBlank(text) ? "" : text).split(BREAK);
    return parts.map((part) => ({ sentence: this.sentenceOf(part), gap: this.gapOf(part) }));
  }

  join(outputs) {
    return this.resolveBreaks(outputs.map(({ text, gap }) => text + BREAK + gap).join(""));
  }

  protectedSpans(text) {
    return text.match(this.protected) ?? [];
  }

  /** The target ids for each term, unless it lies inside a longer term or a protected span. */
  glossaryIds(text) {
    const words = this.spaceWords(text.replace(this.protected, " ").toLowerCase()).split(" ");
    const found = [];
    let covered = 0;
    for (let start = 0; start < words.length; start++) {
      const last = Math.min(start + this.mostWords, words.length);
      for (let end = last; end > Math.max(start, covered); end--) {
        const ids = this.glossary.get(words.slice(start, end).join(" "));
        if (ids) {
          found.push(ids);
          covered = end;
        }
      }
    }
    return found;
  }
}

/** Applies replacements in order. The file writes a group as \1, and JavaScript as $1. */
function replacer(rules) {
  const steps = rules.map(([from, to]) => [new RegExp(from, "gu"), to.replaceAll("\\", "$")]);
  return (text) => steps.reduce((result, [from, to]) => result.replace(from, to), text);
}
