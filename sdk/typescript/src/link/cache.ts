import type { Delta, Task } from "../gen/stepmesh/v1/worker_pb.js";

/** The values that one stream has brought, so that the gateway can send only what changed. */
export class ValueCache {
  readonly #threads = new Map<string, Map<string, Uint8Array>>();

  /** Gives each of the task's channels its whole value, and keeps those that are worth it. */
  resolve(task: Task): void {
    const thread = task.ref?.threadKey ?? "";
    const values = this.#threads.get(thread) ?? new Map<string, Uint8Array>();
    for (const channel of task.state) {
      const key = JSON.stringify([task.path, channel.channel]);
      if (channel.value.length === 0) {
        const base = values.get(key);
        if (!base) throw new Error(`the gateway sent changes to channel "${channel.channel}", which is not cached`);
        channel.value = channel.deltas.reduce(patch, base);
        channel.deltas = [];
      } else if (channel.version !== 0n) {
        // A view would keep the whole message in memory.
        channel.value = new Uint8Array(channel.value);
      }
      if (channel.version !== 0n) values.set(key, channel.value);
    }
    if (values.size > 0) this.#threads.set(thread, values);
  }

  forget(threads: string[]): void {
    for (const thread of threads) this.#threads.delete(thread);
  }
}

function patch(old: Uint8Array, { edits }: Delta): Uint8Array {
  return Buffer.concat(
    edits.flatMap(({ offset, length, insert }) => {
      if (offset + length > old.length) throw new Error("the gateway sent a change that does not fit the cached value");
      return [old.subarray(Number(offset), Number(offset + length)), insert];
    }),
  );
}
