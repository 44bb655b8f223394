// The TypeScript worker of graph.yaml.

import { node, serve } from "stepmesh";

import { exportTraces } from "./tracing.js";

interface State {
  scores: { sentence: string; words: number }[];
  report: string;
}

const report = node<State>(
  "report",
  ({ scores }) => {
    const [longest] = scores.toSorted((a, b) => b.words - a.words);
    const words = scores.reduce((sum, score) => sum + score.words, 0);
    return {
      report: longest
        ? `Sentences: ${scores.length}. Words: ${words}. Longest: ${longest.sentence}`
        : "The text is empty.",
    };
  },
  { pool: "typescript" },
);

const provider = process.env.OTEL_EXPORTER_OTLP_ENDPOINT ? exportTraces() : undefined;
await serve([report]);
await provider?.shutdown();
