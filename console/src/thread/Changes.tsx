import type { VNode } from "preact";
import { call, refusedAs } from "../api";
import { useMore, useQuery } from "../hooks";
import { type JsonObject, asObject, decode } from "../json";
import { More } from "../ui/parts";
import { Loaded } from "../ui/states";
import { Value } from "../ui/Value";
import type { Checkpoint, CheckpointRef } from "../wire";
import { type Change, diff } from "../diff";

/** Reads a checkpoint's values, unless they are among those at hand. */
export async function valuesAt(
  threadId: string,
  checkpoint: CheckpointRef,
  atHand: Checkpoint[] = [],
): Promise<JsonObject> {
  const state =
    atHand.find((one) => one.checkpoint.id === checkpoint.id) ??
    (await call("GetState", { threadId, checkpoint })).state;
  return asObject(decode(state.values));
}

/** Null means that the parent is no longer kept. */
async function changesAt(
  threadId: string,
  { checkpoint, parent }: Checkpoint,
  atHand?: Checkpoint[],
): Promise<Change[] | null> {
  const earlier =
    parent &&
    valuesAt(threadId, parent, atHand).catch((error: Error) =>
      refusedAs(error, "not found") ? null : Promise.reject(error),
    );
  const [before, after] = await Promise.all([earlier, valuesAt(threadId, checkpoint, atHand)]);
  return before === null ? null : diff(before ?? {}, after);
}

/** How a checkpoint's state differs from its parent's. */
export function Changes({
  threadId,
  state,
  atHand,
}: {
  threadId: string;
  state: Checkpoint;
  atHand?: Checkpoint[];
}): VNode {
  const [shown, more] = useMore(20);
  return (
    <Loaded query={useQuery([threadId, state.checkpoint], () => changesAt(threadId, state, atHand))}>
      {(changes) => (
        <div class="changes">
          {!changes?.length && (
            <p class="muted">
              {changes ? "The state did not change." : "The checkpoint before this one is no longer kept."}
            </p>
          )}
          {changes?.slice(0, shown).map(({ path, before, after }) => (
            <div class="change" key={path}>
              <code>{path}</code>
              <div>
                {before !== undefined && (
                  <del>
                    <Value value={before} depth={1} />
                  </del>
                )}
                {after !== undefined && (
                  <ins>
                    <Value value={after} depth={1} />
                  </ins>
                )}
              </div>
            </div>
          ))}
          <More when={(changes?.length ?? 0) > shown} show={more}>{`Show more of ${changes?.length} changes`}</More>
        </div>
      )}
    </Loaded>
  );
}
