import { Maximize, Minus, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { call } from "../api";
import { type Query, useQuery } from "../hooks";
import { Loaded } from "../ui/states";
import { inSegment } from "../wire";
import { type Box, HEADER_HEIGHT, type Measure, type Outline, type Point, type Scene, layOut } from "./layout";

/** How a node is doing in a run. `count` is its tasks in that status. */
export interface Light {
  status: "queued" | "running" | "done" | "paused" | "failed";
  count: number;
}
export type Lights = ReadonlyMap<string, Light>;

/** Names a node by the subgraphs around it and its own name. */
export const lightKey = (path: string[]): string => path.map(inSegment).join("|");

const ruler = new OffscreenCanvas(1, 1).getContext("2d")!;
const measure: Measure = (text, size) => {
  ruler.font = `500 ${size}px Inter, system-ui, sans-serif`;
  return ruler.measureText(text).width;
};

const coordinates = (points: Point[]): string => points.map((p) => `${p.x.toFixed(1)},${p.y.toFixed(1)}`).join(" ");

function Node({ box, light, toggle }: { box: Box; light?: Light; toggle?: () => void }): VNode {
  const middle = box.open ? HEADER_HEIGHT / 2 + 4 : box.height / 2;
  const centre = box.width / 2;
  const full = box.terminal ? box.label : box.path.at(-1);
  const name = light ? `${full}, ${light.status}` : full;
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    toggle?.();
  };
  const behaviour =
    box.subgraph && toggle
      ? ({ role: "button", tabindex: 0, "aria-expanded": box.open, onClick: toggle, onKeyDown } as const)
      : ({ role: "img" } as const);
  const badge = light && light.count > 1 ? `×${light.count}` : "";
  let kind = "";
  if (box.open) kind = "group";
  else if (box.terminal) kind = "terminal";
  return (
    <g
      class={`node ${kind} ${light?.status ?? ""}`}
      transform={`translate(${box.x} ${box.y})`}
      aria-label={name}
      {...behaviour}
    >
      <title>{name}</title>
      <rect width={box.width} height={box.height} rx={box.terminal ? 13 : 10} />
      <text x={centre} y={middle - (box.note ? 7 : 0)}>
        {box.label}
      </text>
      {box.note && (
        <text class="note" x={centre} y={middle + 9}>
          {box.note}
        </text>
      )}
      {box.subgraph && (
        <path class="chevron" d={`M${box.width - 24} ${middle} ${box.open ? "m0 2 l4 -4 l4 4" : "m0 -2 l4 4 l4 -4"}`} />
      )}
      {badge && (
        <g class="tally" transform={`translate(${box.width - 4} 1)`}>
          <rect x={-badge.length * 3.5 - 5} y={-9} width={badge.length * 7 + 10} height={18} rx={9} />
          <text>{badge}</text>
        </g>
      )}
    </g>
  );
}

function Drawing({
  scene,
  lights,
  toggle,
  zoom,
}: {
  scene: Scene;
  lights?: Lights;
  toggle?: (key: string) => void;
  zoom?: number;
}): VNode {
  const largest = toggle ? 1.15 : 0.85;
  const size = zoom
    ? { width: scene.width * zoom, height: scene.height * zoom }
    : { width: "100%", height: "100%", maxWidth: scene.width * largest, maxHeight: scene.height * largest };
  return (
    <svg class="drawing" viewBox={`0 0 ${scene.width} ${scene.height}`} style={size}>
      {scene.boxes.map((box) => {
        const key = lightKey(box.path);
        return (
          <Node
            key={JSON.stringify(box.path)}
            box={box}
            light={lights?.get(key)}
            toggle={toggle && (() => toggle(key))}
          />
        );
      })}
      {scene.arrows.map((arrow) => (
        <g class={arrow.conditional ? "arrow conditional" : "arrow"} aria-hidden>
          <path d={`M${coordinates(arrow.curve.slice(0, 1))} C${coordinates(arrow.curve.slice(1))}`} />
          <polygon points={coordinates(arrow.head)} />
          {arrow.label && (
            <text x={arrow.labelAt.x} y={arrow.labelAt.y}>
              {arrow.label}
            </text>
          )}
        </g>
      ))}
    </svg>
  );
}

const ZOOM_STEP = 1.25;
const LEGEND = ["queued", "running", "done", "paused", "failed"];

function Explorer({ outline, lights }: { outline: Outline; lights?: Lights }): VNode {
  const [opened, setOpened] = useState<string[]>([]);
  const [zoom, setZoom] = useState<number>();
  const scene = useMemo(
    () => layOut(outline, measure, (path) => opened.includes(lightKey(path))),
    [JSON.stringify(outline), opened],
  );
  const toggle = (key: string): void =>
    setOpened(opened.includes(key) ? opened.filter((other) => other !== key) : [...opened, key]);
  const zoomBy = (factor: number) => (event: MouseEvent) => {
    const shown = (event.currentTarget as Element).closest(".picture")!.querySelector<SVGSVGElement>(".drawing")!;
    setZoom(shown.getScreenCTM()!.a * factor);
  };
  return (
    <>
      <div class="canvas" tabIndex={0} role="group" aria-label="Nodes">
        <Drawing scene={scene} lights={lights} toggle={toggle} zoom={zoom} />
      </div>
      <footer>
        <ul class="legend" aria-hidden>
          {lights && LEGEND.map((status) => <li class={status}>{status}</li>)}
        </ul>
        <div class="zoom">
          <button aria-label="Zoom out" onClick={zoomBy(1 / ZOOM_STEP)}>
            <Minus />
          </button>
          <button aria-label="Zoom in" onClick={zoomBy(ZOOM_STEP)}>
            <Plus />
          </button>
          <button aria-label="Fit the graph" onClick={() => setZoom(undefined)}>
            <Maximize />
          </button>
        </div>
      </footer>
    </>
  );
}

const useOutline = (graph: string, version: string, threadId?: string): Query<Outline> =>
  useQuery([graph, version], (signal) => call("Outline", { graph, version, threadId }, signal));

export function Picture({
  graph,
  version,
  threadId,
  lights,
}: {
  graph: string;
  version: string;
  threadId?: string;
  lights?: Lights;
}): VNode {
  return (
    <section class="picture" aria-label="Graph">
      <Loaded query={useOutline(graph, version, threadId)}>
        {(outline) => <Explorer outline={outline} lights={lights} />}
      </Loaded>
    </section>
  );
}

/** Past this many nodes, a thumbnail shows nothing and takes long. */
const LARGEST_THUMBNAIL = 60;

export function Thumbnail({ graph, version }: { graph: string; version: string }): VNode {
  const outline = useOutline(graph, version).data;
  const scene = useMemo(
    () => outline && outline.nodes.length <= LARGEST_THUMBNAIL && layOut(outline, measure, () => false),
    [outline],
  );
  return (
    <div class="thumbnail" aria-hidden>
      {scene ? <Drawing scene={scene} /> : outline && `${outline.nodes.length} nodes`}
    </div>
  );
}
