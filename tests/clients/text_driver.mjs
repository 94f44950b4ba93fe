// Answers test_js_text.py: reads a job as JSON, and writes what the modules make of it.

import { json } from "node:stream/consumers";

import { TextRules } from "../../export/js/lib/text-rules.js";
import { Tokenizer } from "../../export/js/lib/tokenizer.js";

const JOBS = {
  tokenizer({ description, texts, outputs }) {
    const tokenizer = new Tokenizer(description);
    return [
      texts.map((text) => tokenizer.encode(text)),
      outputs.map((ids) => tokenizer.decode(ids)),
    ];
  },

  rules({ rules: patterns, glossary, texts }) {
    const rules = new TextRules(patterns, glossary);
    return texts.map((text) => {
      const parts = rules.split(text);
      return {
        parts: parts.map(({ sentence, gap }) => [sentence, gap]),
        joined: rules.join(parts.map(({ sentence, gap }) => ({ text: sentence, gap }))),
        terms: rules.glossaryIds(text),
        spans: rules.protectedSpans(text),
      };
    });
  },
};

console.log(JSON.stringify(JOBS[process.argv[2]](await json(process.stdin))));
