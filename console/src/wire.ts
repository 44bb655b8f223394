// The parts of proto/stepmesh/v1 that the console reads, in protobuf's JSON form: bytes are base64,
// 64-bit integers and times are strings, and only messages can be absent.
import type { Outline } from "./picture/layout";

export interface Fault {
  code: string;
  message: string;
  node?: string;
  trace?: string;
}
export interface Interrupt {
  id: string;
  value: string;
  node: string;
  answerSchema: string;
}
export interface Run {
  id: string;
  graph: string;
  version: string;
  status: string;
  error?: Fault;
  warnings: string[];
  createdAt: string;
  endedAt?: string;
}
export interface RunEvent {
  id: string;
  kind: string;
  mode: string;
  path: string[];
  step: string;
  node: string;
  taskId: string;
  worker: string;
  data: string;
  interrupts: Interrupt[];
  error?: Fault;
  run?: Run;
  time: string;
  queuedAt?: string;
}
export interface Thread {
  id: string;
  status: string;
  graph: string;
  version: string;
  metadata: string;
  createdAt: string;
  updatedAt: string;
  runId: string;
}
export interface CheckpointRef {
  ns: string;
  id: string;
}
export interface State {
  values: string;
  next: string[];
  tasks: { id: string; node: string; result: string; error?: Fault; interrupts: Interrupt[]; checkpointNs: string }[];
  interrupts: Interrupt[];
  checkpoint?: CheckpointRef;
  parent?: CheckpointRef;
  step: string;
  source: string;
  createdAt: string;
  graph: string;
  version: string;
}
/** A state that has been saved. */
export type Checkpoint = State & { checkpoint: CheckpointRef };
export interface GraphSpec {
  name: string;
  channels: { name: string; reducer: string; schema: string; hidden: boolean }[];
  nodes: { name: string; callable: boolean; subgraph?: GraphSpec }[];
  input?: { channels: string[]; bare: boolean };
  contextSchema: string;
}
export interface Graph {
  name: string;
  currentVersion: string;
  versions: { version: string; registeredAt: string; retired: boolean; workers: number }[];
}
export interface Pool {
  name: string;
  workers: number;
  waitingTasks: string;
  runningTasks: string;
  slots: string;
}
export interface Worker {
  id: string;
  slots: number;
  runningTasks: number;
  hosted: { pool: string; graph: string; name: string; tool: string }[];
  connectedAt: string;
}
export interface Tool {
  name: string;
  description: string;
  pool: string;
  unsafeToRepeat: boolean;
}
export interface Session {
  tokens: boolean;
  role: string;
  namespace: string;
}
export interface RunRequest {
  threadId: string;
  graph?: string;
  input?: string;
  context?: string;
  ifBusy?: "BUSY_STRATEGY_REJECT";
  checkpoint?: CheckpointRef;
  command?: { answers: { interruptId: string; value: string }[] };
}
export interface ThreadFilter {
  status?: string;
  graph?: string;
  metadata?: string;
  idContains?: string;
}

interface Paged {
  limit: number;
  pageToken?: string;
}
interface OnThread {
  threadId: string;
}
interface OnGraph {
  graph: string;
  version: string;
  /** The thread that holds the shape, for a version that a factory has built. */
  threadId?: string | undefined;
}

/** Each call's request and response. */
export interface Calls {
  Session: [object, Session];
  Outline: [OnGraph, Outline];
  ListGraphs: [object, { graphs: Graph[] }];
  GetGraph: [OnGraph, { graph: Graph; spec: GraphSpec }];
  SearchThreads: [ThreadFilter & Paged, { threads: Thread[]; nextPageToken: string }];
  GetThread: [OnThread, { thread: Thread }];
  ExplainThread: [OnThread, { waits: { kind: string; detail: string; advice: string; heading: string; urgency: number; routine: boolean }[] }];
  GetState: [OnThread & { checkpoint?: CheckpointRef }, { state: State }];
  UpdateState: [OnThread & { checkpoint: CheckpointRef; values?: string; asNode: string }, { checkpoint: CheckpointRef }];
  ListHistory: [OnThread & Paged & { checkpointNs: string; withoutValues: boolean }, { states: Checkpoint[]; nextPageToken: string }];
  StartRun: [{ run: RunRequest }, { run: Run }];
  ListRuns: [OnThread & Paged, { runs: Run[]; nextPageToken: string }];
  CancelRun: [OnThread & { runId: string }, { run: Run }];
  ListWorkers: [object, { pools: Pool[]; workers: Worker[] }];
  ListTools: [object, { tools: Tool[]; workers: Record<string, number> }];
}

/** Turns RUN_STATUS_ROLLED_BACK into "rolled back". */
export const word = (constant: string): string => constant.split("_").slice(2).join(" ").toLowerCase();

/** The node of a `node:task_id` segment. */
export const nodeOf = (segment: string): string => segment.split(":")[0] ?? "";

/** A node's name as a segment has it. */
export const inSegment = (node: string): string => node.replace(/[|:]/g, "_");
