// Shortens an update by what it repeats: of its task's state, and among its Sends.

import type { ChannelValue } from "../gen/stepmesh/v1/worker_pb.js";

/** Below this size, looking for repeats costs more than sending them. */
const smallest = 2048;
/** A value of the state is searched only if it is at most this many times the size of the update. */
const maxSourceFactor = 8;
// A source is known by the block at every stride of it.
const block = 48;
const stride = 256;
const shortestQuote = 96;

/** A channel, or by its number a text that a Send has spelled out. */
type Origin = { channel: string } | { source: number };

interface Piece {
  channel?: string;
  source?: number;
  offset?: bigint;
  length?: bigint;
  insert?: Uint8Array;
}

interface Texts {
  writes: { channel: string; value: Uint8Array }[];
  sends: { node: string; arg: Uint8Array }[];
}

interface Shortened {
  writes: { channel: string; value?: Uint8Array; pieces?: Piece[] }[];
  sends: { node: string; arg?: Uint8Array; pieces?: Piece[] }[];
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function blockAt(text: Buffer, at: number): string {
  return text.toString("latin1", at, at + block);
}

function commonPrefix(a: Buffer, b: Buffer): number {
  const limit = Math.min(a.length, b.length);
  let n = 0;
  while (n + stride <= limit && a.compare(b, n, n + stride, n, n + stride) === 0) n += stride;
  while (n < limit && a[n] === b[n]) n++;
  return n;
}

function commonSuffix(a: Buffer, b: Buffer): number {
  const limit = Math.min(a.length, b.length);
  let n = 0;
  while (n < limit && a[a.length - 1 - n] === b[b.length - 1 - n]) n++;
  return n;
}

class Sources {
  readonly #blocks = new Map<string, { origin: Origin; text: Buffer; offset: number }>();
  #spelled = 0;

  add(origin: Origin, bytes: Uint8Array): void {
    const text = asBuffer(bytes);
    for (let offset = 0; offset + shortestQuote <= text.length; offset += stride) {
      const key = blockAt(text, offset);
      if (!this.#blocks.has(key)) this.#blocks.set(key, { origin, text, offset });
    }
  }

  addSpelled(bytes: Uint8Array = new Uint8Array()): void {
    this.add({ source: this.#spelled }, bytes);
    this.#spelled++;
  }

  /** The pieces that make up a text, unless it is best sent whole. */
  quote(bytes: Uint8Array): Piece[] | undefined {
    if (bytes.length < smallest || this.#blocks.size === 0) return undefined;
    const text = asBuffer(bytes);
    let last: Piece = {};
    const pieces = [last];
    let done = 0;
    let misses = 0;
    for (let at = 0; at + block <= text.length;) {
      const found = this.#match(text, done, at);
      if (!found) {
        // Hurry through new text. An odd step still meets every alignment of a block.
        misses++;
        at += 1 + 2 * Math.min(4 * Math.floor(misses / stride), 32);
        continue;
      }
      last.insert = text.subarray(done, found.start);
      last = found.piece;
      pieces.push(last);
      done = found.end;
      at = done;
      misses = 0;
    }
    last.insert = text.subarray(done);
    return pieces.length > 1 ? pieces : undefined;
  }

  #match(text: Buffer, floor: number, at: number): { piece: Piece; start: number; end: number } | undefined {
    const known = this.#blocks.get(blockAt(text, at));
    if (!known) return undefined;
    const before = commonSuffix(known.text.subarray(0, known.offset), text.subarray(floor, at));
    const after = commonPrefix(known.text.subarray(known.offset), text.subarray(at));
    if (before + after < shortestQuote) return undefined;
    const piece = { ...known.origin, offset: BigInt(known.offset - before), length: BigInt(before + after) };
    return { piece, start: at - before, end: at + after };
  }
}

export function shorten(update: Texts, state: ChannelValue[]): Shortened {
  const texts = [...update.writes.map(({ value }) => value), ...update.sends.map(({ arg }) => arg)];
  const size = texts.reduce((total, text) => total + text.length, 0);
  if (size < smallest) return update;
  const sources = new Sources();
  for (const { channel, value } of state) {
    if (value.length <= maxSourceFactor * size) sources.add({ channel }, value);
  }
  const writes = update.writes.map((write) => {
    const pieces = sources.quote(write.value);
    return pieces ? { channel: write.channel, pieces } : write;
  });
  const sends: Shortened["sends"] = [];
  for (const send of update.sends) {
    const pieces = sources.quote(send.arg);
    for (const spelled of pieces?.map(({ insert }) => insert) ?? [send.arg]) sources.addSpelled(spelled);
    sends.push(pieces ? { node: send.node, pieces } : send);
  }
  return { writes, sends };
}
