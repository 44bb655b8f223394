import type { Decider, Usage } from "./wire";

export const count = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text: string): string => capital(text) + (/[.?!]$/.test(text) ? "" : ".");

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(Math.max(0, ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

/** Says how far off a time is, in the past or the future. */
export function ago(time: string): string {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? "in under a minute" : "just now";
  if (Math.abs(minutes) < 60) return relative.format(Math.trunc(minutes), "minute");
  return Math.abs(minutes) < 1440
    ? relative.format(Math.trunc(minutes / 60), "hour")
    : relative.format(Math.trunc(minutes / 1440), "day");
}

const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const when = (time: string | number): string => calendar.format(new Date(time));

/** A time in milliseconds, with the fraction that Date.parse drops. */
export const instant = (time: string): number => Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["bytes", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function who({ name, token, user }: Decider): string {
  const proofs = [user && `user ${user}`, token && `token ${token}`].filter(Boolean).join(", ");
  return name && proofs ? `${name} (${proofs})` : name || proofs || "someone who gave no name";
}

export const tokens = (input: number, output: number): string =>
  `${count(input, "token")} in, ${output.toLocaleString("en")} out`;

/** Sums the tokens of all models. It is empty if there were none. */
export function totalTokens(usage: Usage): string {
  const sum = (key: "inputTokens" | "outputTokens"): number => usage.reduce((all, one) => all + Number(one[key]), 0);
  return usage.length ? tokens(sum("inputTokens"), sum("outputTokens")) : "";
}

/** Lists nodes once each, as in "plan, search ×6". */
export function nodeList(nodes: string[]): string {
  return [...Map.groupBy(nodes, (node) => node)]
    .map(([node, all]) => (all.length > 1 ? `${node} ×${all.length}` : node))
    .join(", ");
}

const UNSEEN = /(?![\n\r\t])[\p{Cc}\p{Cf}]/gu;

/** Spells out the characters that are invisible or reorder a text, with which one value could pass for another. */
export const unmasked = (text: string): string =>
  text.replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)!.toString(16)}}`);
