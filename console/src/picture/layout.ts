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

export const [LABEL_SIZE, NOTE_SIZE, HEADER_HEIGHT] = [13, 11, 34];
const [MARGIN, HEAD, LONGEST_TEXT] = [16, 7, 48];

// Dagre copies plain data with structuredClone, which the engine of `stepmesh draw` lacks.
globalThis.structuredClone ??= <T>(value: T): T => (value === undefined ? value : (JSON.parse(JSON.stringify(value)) as T));

const clip = (text: string): string => ([...text].length > LONGEST_TEXT ? `${[...text].slice(0, LONGEST_TEXT - 1).join("")}…` : text);
const between = (a: Point, b: Point, t: number): Point => ({ x: a.x + (b.x - a.x) * t, y: a.y + (b.y - a.y) * t });
const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y) || 1;

/** Rounds the corners of a line, and ends it in an arrowhead. */
function arrowAlong(points: Point[]): Pick<Arrow, "curve" | "head"> {
  const [before, tip] = points.slice(-2) as [Point, Point];
  const base = between(tip, before, HEAD / distance(tip, before));
  const [dx, dy] = [(tip.y - base.y) / 2, (base.x - tip.x) / 2];
  const curve = points.slice(0, 1);
  for (let i = 1; i < points.length - 1; i++) {
    const [from, corner] = [curve[curve.length - 1]!, points[i]!];
    const to = i === points.length - 2 ? between(corner, base, 0.85) : between(corner, points[i + 1]!, 0.5);
    curve.push(between(from, corner, 0.75), between(to, corner, 0.75), to);
  }
  return { curve: [...curve, base, base, base], head: [tip, { x: base.x + dx, y: base.y + dy }, { x: base.x - dx, y: base.y - dy }] };
}

/** Goes out of a box's right side and back in. */
function loopOn(box: Box): Point[] {
  const [x, y] = [box.x + box.width, box.y + box.height / 2];
  return [{ x, y: y - 9 }, { x: x + 26, y: y - 9 }, { x: x + 26, y: y + 9 }, { x, y: y + 9 }];
}

export function layOut(outline: Outline, measure: Measure, isOpen: (path: string[]) => boolean, above: string[] = []): Scene {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  graph.setGraph({ nodesep: 28, edgesep: 26, ranksep: 36, marginx: MARGIN, marginy: MARGIN });
  const parts = outline.nodes.map((node, i) => {
    const [path, label, note] = [[...above, node.name], clip(node.label), clip(node.note)];
    const inner = node.inner && isOpen(path) ? layOut(node.inner, measure, isOpen, path) : undefined;
    const text = Math.max(measure(label, LABEL_SIZE), measure(note, NOTE_SIZE));
    const width = Math.ceil(node.terminal ? 64 : Math.max(104, text + (node.inner ? 72 : 36), (inner?.width ?? 0) + 24));
    const height = inner ? inner.height + HEADER_HEIGHT : node.terminal ? 26 : note ? 48 : 38;
    graph.setNode(String(i), { width, height });
    return { inner, box: { x: 0, y: 0, width, height, path, label, note, terminal: node.terminal, subgraph: !!node.inner, open: !!inner } };
  });
  const edges = outline.links.map((link, i) => {
    const width = link.label ? measure(clip(link.label), NOTE_SIZE) : 0;
    const edge: EdgeLabel = { width: width + (link.from === link.to ? 8 : 0), height: width && 12, labelpos: "r", labeloffset: 6 };
    graph.setEdge(String(link.from), String(link.to), edge, String(i));
    return edge;
  });
  layout(graph);

  const scene: Scene = { width: Math.ceil(graph.graph().width!), height: Math.ceil(graph.graph().height!), boxes: [], arrows: [] };
  parts.forEach(({ box, inner }, i) => {
    const centre = graph.node(String(i));
    scene.boxes.push(Object.assign(box, { x: centre.x! - box.width / 2, y: centre.y! - box.height / 2 }));
    if (!inner) return;
    const shift = <P extends Point>(p: P): P => ({ ...p, x: p.x + box.x + (box.width - inner.width) / 2, y: p.y + box.y + HEADER_HEIGHT });
    scene.boxes.push(...inner.boxes.map(shift));
    scene.arrows.push(...inner.arrows.map((a) => ({ ...a, curve: a.curve.map(shift), head: a.head.map(shift), labelAt: shift(a.labelAt) })));
  });
  outline.links.forEach((link, i) => {
    const [edge, label] = [edges[i]!, clip(link.label)];
    let [points, labelAt] = [edge.points!, { x: edge.x ?? 0, y: edge.y ?? 0 }];
    if (link.from === link.to) {
      const half = measure(label, NOTE_SIZE) / 2;
      points = loopOn(parts[link.from]!.box);
      labelAt = { x: points[1]!.x + 4 + half, y: points[1]!.y + 9 };
      scene.width = Math.max(scene.width, Math.ceil(labelAt.x + half + MARGIN));
    }
    scene.arrows.push({ ...arrowAlong(points), label, labelAt, conditional: link.conditional });
  });
  return scene;
}
