// Places a graph's boxes and arrows. `stepmesh draw` runs this too, so it uses nothing of a browser.
import { type EdgeLabel, Graph, type GraphLabel, type NodeLabel, layout } from "@dagrejs/dagre";

/** See internal/draw/outline.go. */
export interface Outline {
  nodes: { name: string; label: string; note: string; terminal: boolean; inner?: Outline }[];
  links: { from: number; to: number; label: string; conditional: boolean }[];
}
export interface Point {
  x: number;
  y: number;
}
export interface Box extends Point {
  width: number;
  height: number;
  /** The names of the subgraphs around it, and then its own. */
  path: string[];
  label: string;
  note: string;
  terminal: boolean;
  subgraph: boolean;
  open: boolean;
}
export interface Arrow {
  /** A first point, and then three for each cubic Bézier segment. */
  curve: Point[];
  head: Point[];
  label: string;
  labelAt: Point;
  conditional: boolean;
}
export interface Scene {
  width: number;
  height: number;
  /** Each subgraph comes before its nodes. */
  boxes: Box[];
  arrows: Arrow[];
}
export type Measure = (text: string, size: number) => number;

export const LABEL_SIZE = 13;
export const NOTE_SIZE = 11;
export const HEADER_HEIGHT = 34;
const MARGIN = 16;
const HEAD = 7;
const RANK_GAP = 44;
const PORT_GAP = 16;
const LONGEST_TEXT = 48;
const LONGEST_LINE = 24;

// Dagre copies plain data with structuredClone, which the engine of `stepmesh draw` lacks.
globalThis.structuredClone ??= <T>(value: T): T =>
  value === undefined ? value : (JSON.parse(JSON.stringify(value)) as T);

const clip = (text: string): string =>
  [...text].length > LONGEST_TEXT ? `${[...text].slice(0, LONGEST_TEXT - 1).join("")}…` : text;

/** Breaks a long name such as Middleware.after_model over a box's two lines. */
function lines(label: string, note: string): [string, string] {
  const dot = label.lastIndexOf(".");
  return !note && label.length > LONGEST_LINE && dot > 0
    ? [clip(label.slice(0, dot)), clip(label.slice(dot))]
    : [clip(label), clip(note)];
}

/** Goes through points, upright at each, and ends in an arrowhead. */
function arrowThrough(points: Point[]): Pick<Arrow, "curve" | "head"> {
  const [before, tip] = points.slice(-2) as [Point, Point];
  const base = { x: tip.x, y: tip.y - HEAD * Math.sign(tip.y - before.y) };
  const stops = [...points.slice(0, -1), base];
  const curve = stops.flatMap((to, i) => {
    const from = stops[i - 1];
    return from ? [{ x: from.x, y: (from.y + to.y) / 2 }, { x: to.x, y: (from.y + to.y) / 2 }, to] : [to];
  });
  return { curve, head: [tip, { x: base.x - HEAD / 2, y: base.y }, { x: base.x + HEAD / 2, y: base.y }] };
}

/** Goes out of a box's right side and back in. */
function loopOn(box: Box): Pick<Arrow, "curve" | "head"> {
  const at = (dx: number, dy: number): Point => ({ x: box.x + box.width + dx, y: box.y + box.height / 2 + dy });
  return {
    curve: [at(0, -8), at(30, -10), at(30, 8), at(HEAD, 8)],
    head: [at(0, 8), at(HEAD, 8 - HEAD / 2), at(HEAD, 8 + HEAD / 2)],
  };
}

/** Where an arrow meets a box, and the next point on its way. */
interface Port {
  box: Box;
  toward: Point;
  at: Point;
}

/** Puts each port on its box's top or bottom, as near to where it leads as the others let it. */
function place(ports: Port[]): void {
  const below = (port: Port): boolean => port.toward.y > port.box.y;
  for (const box of new Set(ports.map((port) => port.box))) {
    const inset = box.terminal ? box.height / 2 + 6 : 18;
    for (const bottom of [false, true]) {
      const side = ports
        .filter((port) => port.box === box && below(port) === bottom)
        .sort((a, b) => a.toward.x - b.toward.x);
      const gap = Math.min(PORT_GAP, (box.width - 2 * inset) / side.length);
      side.forEach(({ at, toward }, i) => {
        const least = i ? side[i - 1]!.at.x + gap : box.x + inset;
        const most = box.x + box.width - inset - gap * (side.length - 1 - i);
        at.x = Math.max(least, Math.min(most, toward.x));
        at.y = bottom ? box.y + box.height : box.y;
      });
    }
  }
}

/** The points that an arrow needs, of those between its ends. It turns in the gaps between ranks. */
function waypoints(inner: Point[], labelled: boolean): Point[] {
  const first = inner[0]!;
  const last = inner[inner.length - 1]!;
  if (inner.length === 1) return labelled ? inner : [];
  const shift = (Math.sign(last.y - first.y) * RANK_GAP) / 2;
  return [
    { x: inner[1]!.x, y: first.y + shift },
    ...inner.slice(2, -2),
    { x: inner[inner.length - 2]!.x, y: last.y - shift },
  ];
}

export function layOut(
  outline: Outline,
  measure: Measure,
  isOpen: (path: string[]) => boolean,
  above: string[] = [],
): Scene {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ nodesep: 28, edgesep: 26, ranksep: RANK_GAP, marginx: MARGIN, marginy: MARGIN });
  const parts = outline.nodes.map((node, i) => {
    const path = [...above, node.name];
    const [label, note] = lines(node.label, node.note);
    const inner = node.inner && isOpen(path) ? layOut(node.inner, measure, isOpen, path) : undefined;
    const text = Math.max(measure(label, LABEL_SIZE), measure(note, NOTE_SIZE));
    const width = Math.ceil(
      node.terminal ? 64 : Math.max(104, text + (node.inner ? 72 : 36), (inner?.width ?? 0) + 24),
    );
    let height = note ? 48 : 38;
    if (inner) height = inner.height + HEADER_HEIGHT;
    else if (node.terminal) height = 26;
    graph.setNode(String(i), { width, height });
    return {
      inner,
      box: {
        x: 0,
        y: 0,
        width,
        height,
        path,
        label,
        note,
        terminal: node.terminal,
        subgraph: !!node.inner,
        open: !!inner,
      },
    };
  });
  const edges = outline.links.map((link, i) => {
    const width = link.label ? measure(clip(link.label), NOTE_SIZE) : 0;
    const edge: EdgeLabel = {
      width: width + (link.from === link.to ? 8 : 0),
      height: width && 12,
      labelpos: "r",
      labeloffset: 10,
    };
    graph.setEdge(String(link.from), String(link.to), edge, String(i));
    return edge;
  });
  layout(graph);

  const scene: Scene = {
    width: Math.ceil(graph.graph().width!),
    height: Math.ceil(graph.graph().height!),
    boxes: [],
    arrows: [],
  };
  parts.forEach(({ box, inner }, i) => {
    const centre = graph.node(String(i));
    box.x = centre.x! - box.width / 2;
    box.y = centre.y! - box.height / 2;
    scene.boxes.push(box);
    if (!inner) return;
    const shift = <P extends Point>(p: P): P => ({
      ...p,
      x: p.x + box.x + (box.width - inner.width) / 2,
      y: p.y + box.y + HEADER_HEIGHT,
    });
    scene.boxes.push(...inner.boxes.map(shift));
    scene.arrows.push(
      ...inner.arrows.map((a) => ({
        ...a,
        curve: a.curve.map(shift),
        head: a.head.map(shift),
        labelAt: shift(a.labelAt),
      })),
    );
  });
  const routes = outline.links.map((link, i) => {
    if (link.from === link.to) return undefined;
    const inner = edges[i]!.points!.slice(1, -1);
    const port = (node: number, toward: Point): Port => ({ box: parts[node]!.box, toward, at: { x: 0, y: 0 } });
    return {
      ends: [port(link.from, inner[0]!), port(link.to, inner[inner.length - 1]!)] as const,
      via: waypoints(inner, link.label !== ""),
    };
  });
  place(routes.flatMap((route) => route?.ends ?? []));
  outline.links.forEach(({ from, label: name, conditional }, i) => {
    const route = routes[i];
    const { x = 0, y = 0 } = edges[i]!;
    const { box } = parts[from]!;
    const label = clip(name);
    if (route) {
      scene.arrows.push({
        ...arrowThrough([route.ends[0].at, ...route.via, route.ends[1].at]),
        label,
        labelAt: { x, y },
        conditional,
      });
      return;
    }
    const half = measure(label, NOTE_SIZE) / 2;
    const labelAt = { x: box.x + box.width + 28 + half, y: box.y + box.height / 2 };
    scene.width = Math.max(scene.width, Math.ceil(labelAt.x + half + MARGIN));
    scene.arrows.push({ ...loopOn(box), label, labelAt, conditional });
  });
  return scene;
}
