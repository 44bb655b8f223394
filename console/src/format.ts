export const count = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text: string): string => capital(text) + (/[.?!]$/.test(text) ? "" : ".");

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(Math.max(0, ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export function ago(time: string): string {
  const minutes = (Date.now() - Date.parse(time)) / 60_000;
  if (minutes < 1) return "just now";
  if (minutes < 60) return relative.format(-Math.floor(minutes), "minute");
  return minutes < 1440
    ? relative.format(-Math.floor(minutes / 60), "hour")
    : relative.format(-Math.floor(minutes / 1440), "day");
}

/** Lists nodes once each, as in "plan, search ×6". */
export function nodeList(nodes: string[]): string {
  return [...Map.groupBy(nodes, (node) => node)]
    .map(([node, all]) => (all.length > 1 ? `${node} ×${all.length}` : node))
    .join(", ");
}
