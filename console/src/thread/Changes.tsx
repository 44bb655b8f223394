import type { VNode } from "preact";
import { call, refusedAs } from "../api";
import { useMore, useQuery } from "../hooks";
import { type JsonObject, asObject, decode } from "../json";
import { namespace } from "../route";
import { More } from "../ui/parts";
import { Loaded } from "../ui/states";
import { Value } from "../ui/Value";
import type { Checkpoint, CheckpointRef } from "../wire";
import { type Change, diff } from "./diff";

/** Reads that are under way. Two steps that follow each other need the same checkpoint. */
const reading = new Map<string, Promise<JsonObject>>();

export function valuesAt(threadId: string, checkpoint: CheckpointRef): Promise<JsonObject> {
  const key = JSON.stringify([namespace.peek(), threadId, checkpoint]);
  const read = async (): Promise<JsonObject> => asObject(decode((await call("GetState", { threadId, checkpoint })).state.values));
  if (!reading.has(key)) reading.set(key, read().finally(() => reading.delete(key)));
  return reading.get(key)!;
}

/** Null means that the parent is no longer kept. */
async function changesAt(threadId: string, { checkpoint, parent }: Checkpoint): Promise<Change[] | null> {
  const earlier = parent && valuesAt(threadId, parent).catch((error: Error) => (refusedAs(error, "not found") ? null : Promise.reject(error)));
  const [before, after] = await Promise.all([earlier, valuesAt(threadId, checkpoint)]);
  return before === null ? null : diff(before ?? {}, after);
}

/** How a checkpoint's state differs from its parent's. */
export function Changes({ threadId, state }: { threadId: string; state: Checkpoint }): VNode {
  const [shown, more] = useMore(20);
  return (
    <Loaded query={useQuery([threadId, state.checkpoint], () => changesAt(threadId, state))}>
      {(changes) => (
        <div class="changes">
          {!changes?.length && <p class="muted">{changes ? "The state did not change." : "The checkpoint before this one is no longer kept."}</p>}
          {changes?.slice(0, shown).map(({ path, before, after }) => (
            <div class="change" key={path}>
              <code>{path}</code>
              <div>
                {before !== undefined && <del><Value value={before} depth={1} /></del>}
                {after !== undefined && <ins><Value value={after} depth={1} /></ins>}
              </div>
            </div>
          ))}
          <More when={(changes?.length ?? 0) > shown} show={more}>{`Show more of ${changes?.length} changes`}</More>
        </div>
      )}
    </Loaded>
  );
}
