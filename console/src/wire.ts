// The console's view of the wire. The messages are generated from proto/ into gen/, and travel in protobuf's JSON
// form: bytes are base64, and 64-bit integers and times are strings.
import type { Message, MessageJsonType, MessageShape } from "@bufbuild/protobuf";
import type * as api from "./gen/stepmesh/v1/coordinator_pb";
import type * as errors from "./gen/stepmesh/v1/error_pb";
import type * as graphs from "./gen/stepmesh/v1/graph_pb";
import type * as threads from "./gen/stepmesh/v1/thread_pb";
import type { JsonObject } from "./json";
import type { Outline } from "./picture/layout";

/** Protobuf lets any field that holds a message be absent. These are the ones that the mesh always sets. */
interface AlwaysSet {
  "stepmesh.v1.Attempt": "startedAt" | "endedAt";
  "stepmesh.v1.Decider": "time";
  "stepmesh.v1.Delivery": "createdAt";
  "stepmesh.v1.Event": "time";
  "stepmesh.v1.GetRunResponse": "run";
  "stepmesh.v1.GetGraphResponse": "graph" | "spec";
  "stepmesh.v1.GetStateResponse": "state";
  "stepmesh.v1.GetThreadResponse": "thread";
  "stepmesh.v1.Item": "updatedAt";
  "stepmesh.v1.LimitStatus": "limit";
  "stepmesh.v1.ListPathsResponse": "page";
  "stepmesh.v1.Question": "interrupt";
  "stepmesh.v1.Run": "createdAt";
  "stepmesh.v1.Schedule": "run";
  "stepmesh.v1.SearchItemsResponse": "page";
  "stepmesh.v1.Thread": "createdAt" | "updatedAt";
  "stepmesh.v1.UpdateStateResponse": "checkpoint";
  "stepmesh.v1.Worker": "connectedAt";
}

/** The fields that every answer has. The bridge writes default values, so that is all but messages and optionals. */
type Present<Shape extends Message> =
  | { [Key in keyof Shape]-?: undefined extends Shape[Key] ? never : Key }[keyof Shape]
  | AlwaysSet[Shape["$typeName"] & keyof AlwaysSet];

/** Marks the `Present` fields at every depth of a generated JSON type, which has all of its fields optional. */
type Filled<Json, Shape> = [Json, Shape] extends [(infer Item)[], (infer ItemShape)[]]
  ? Filled<Item, ItemShape>[]
  : [Json, Shape] extends [object, infer Inner extends Message]
    ? { [Key in keyof Json & Present<Inner>]: FilledField<Json, Inner, Key> } & {
        [Key in Exclude<keyof Json, Present<Inner>>]?: FilledField<Json, Inner, Key>;
      }
    : Json;
type FilledField<Json, Shape, Key extends keyof Json> = Filled<
  NonNullable<Json[Key]>,
  Key extends keyof Shape ? NonNullable<Shape[Key]> : unknown
>;

type Methods = (typeof api.CoordinatorService)["method"];
export type RequestOf<Name extends keyof Methods> = MessageJsonType<Methods[Name]["input"]>;
export type ResponseOf<Name extends keyof Methods> = Filled<
  MessageJsonType<Methods[Name]["output"]>,
  MessageShape<Methods[Name]["output"]>
>;

/** Each call that has one answer. The last four are the bridge's own, and are not in proto/. */
export type Calls = {
  [Name in Exclude<keyof Methods, "watchRun"> as Capitalize<Name>]: {
    request: RequestOf<Name>;
    response: ResponseOf<Name>;
  };
} & {
  Session: { request: object; response: Session };
  Outline: { request: RequestOf<"getGraph">; response: Outline };
  Schemas: { request: RequestOf<"getGraph">; response: JsonObject };
  StartAssistant: { request: RequestOf<"startRun">; response: ResponseOf<"startRun"> };
};

export interface Session {
  tokens: boolean;
  name: string;
  role: string;
  namespace: string;
}

export type CheckpointRef = Filled<threads.CheckpointRefJson, threads.CheckpointRef>;
export type Fault = Filled<errors.ErrorJson, errors.Error>;
export type Graph = Filled<api.GraphJson, api.Graph>;
export type GraphSpec = Filled<graphs.GraphSpecJson, graphs.GraphSpec>;
export type Interrupt = Filled<graphs.InterruptJson, graphs.Interrupt>;
export type Pool = Filled<api.PoolJson, api.Pool>;
export type Run = Filled<threads.RunJson, threads.Run>;
export type RunEvent = Filled<threads.EventJson, threads.Event>;
export type State = Filled<threads.StateJson, threads.State>;
export type TaskState = State["tasks"][number];
export type Attempt = TaskState["attempts"][number];
export type Question = TaskState["questions"][number];
export type Decider = NonNullable<Run["decider"]>;
export type Usage = Run["usage"];
export type Wait = Run["waiting"][number];
export type Thread = Filled<threads.ThreadJson, threads.Thread>;
export type Worker = Filled<api.WorkerJson, api.Worker>;
/** A state that has been saved, as all in a history have. */
export type Checkpoint = State & { checkpoint: CheckpointRef; createdAt: string };

export type RunRequest = threads.RunRequestJson;
export type StreamMode = graphs.StreamModeJson;
export type ThreadFilter = RequestOf<"searchThreads">;
export type ThreadStatus = threads.ThreadStatusJson;

/** Turns RUN_STATUS_ROLLED_BACK into "rolled back". */
export const word = (constant: string): string => constant.split("_").slice(2).join(" ").toLowerCase();

/** A thread's status, which tells one whose run was cancelled from one that has finished. */
export const statusOf = ({ status, cancelled }: Thread): string =>
  cancelled && word(status) === "idle" ? "cancelled" : word(status);

/** The node of a `node:task_id` segment. */
export const nodeOf = (segment: string): string => segment.split(":")[0] ?? "";

/** A node's name as a segment has it. */
export const inSegment = (node: string): string => node.replace(/[|:]/g, "_");
