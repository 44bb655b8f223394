import { randomBytes } from "node:crypto";
import { hostname } from "node:os";

import parseDuration from "parse-duration";

import type { Definition } from "../definitions.js";
import { invalid } from "../errors.js";
import { OfferSchema, type Offer } from "../gen/stepmesh/v1/gateway_pb.js";
import { fromPlain } from "../plain.js";
import { resolveSettings, splitList, variable, type ConnectionOptions, type Settings } from "../settings.js";

export interface Logger {
  info(message: string): void;
  warn(message: string): void;
}

/** An option that is left out takes the variable named beside it. */
export interface WorkerOptions extends ConnectionOptions {
  /** STEPMESH_GATEWAY, or else STEPMESH_ADDRESS: a gateway, or several separated by commas. */
  address?: string;
  /** STEPMESH_POOLS: host only what is in these pools. */
  pools?: string[];
  /** STEPMESH_SLOTS: how many tasks run at once. The default is 64. */
  slots?: number;
  /** STEPMESH_WORKER_NAME: starts the worker's id, which ends in a random suffix. The default is the host's name. */
  name?: string;
  /** STEPMESH_DRAIN_TIMEOUT: the milliseconds that tasks may take once the worker must stop. The default is 30 s. */
  drainTimeout?: number;
  /** STEPMESH_WORKER_LISTEN: `host:port` or `:port`, where to answer gRPC health checks. The default is nowhere. */
  listen?: string;
  /** How many bytes of state to keep between tasks, so that only changes travel. The default is 64 MiB. */
  cacheBytes?: number;
  /** The default writes to standard error. */
  logger?: Logger;
}

export interface Plan {
  settings: Settings;
  offer: Offer;
  drainTimeout: number;
  listen?: string;
  /** The definitions by catalogKey. */
  catalog: Map<string, Definition>;
}

/** Nodes and tasks share their names. Tools have their own. */
export function catalogKey(name: string, { isTool }: { isTool: boolean }): string {
  return `${isTool ? "tool" : "node or task"} "${name}"`;
}

/** Checks what a worker is given, and makes its Offer. */
export function plan(definitions: readonly Definition[], options: WorkerOptions): Plan {
  const settings = resolveSettings(options, variable("GATEWAY") ? "GATEWAY" : "ADDRESS");
  const slots = options.slots ?? Number(variable("SLOTS") ?? 64);
  if (!Number.isInteger(slots) || slots < 1) {
    throw invalid("the worker's slots (STEPMESH_SLOTS) must be a whole number above 0");
  }
  const timeout = variable("DRAIN_TIMEOUT") ?? "30s";
  // The parser skips what it does not know, and would take a bare number as milliseconds.
  const drainTimeout =
    options.drainTimeout ?? (/^(0|(\d+(\.\d+)?(ms|s|m|h))+)$/.test(timeout) ? parseDuration(timeout) : null);
  if (drainTimeout === null || !(drainTimeout >= 0 && drainTimeout < 2 ** 31)) {
    throw invalid(
      "the worker's drainTimeout (STEPMESH_DRAIN_TIMEOUT) must be a duration such as 30s, and under 24 days",
    );
  }
  const listen = options.listen ?? variable("WORKER_LISTEN");
  if (listen && !/^[^\s/]*:\d{1,5}$/.test(listen)) {
    throw invalid(`the worker's listen (STEPMESH_WORKER_LISTEN) must be host:port or :port, not "${listen}"`);
  }

  const pools = options.pools ?? splitList(variable("POOLS"));
  const catalog = new Map<string, Definition>();
  for (const definition of definitions) {
    if (!["node", "task", "tool"].includes(definition?.kind)) {
      throw invalid("a worker hosts what node(), task() and tool() return");
    }
    if (pools.length > 0 && !pools.includes(definition.pool)) continue;
    const key = catalogKey(definition.name, { isTool: definition.kind === "tool" });
    if (catalog.has(key)) throw invalid(`the worker is given ${key} twice`);
    catalog.set(key, definition);
  }
  if (catalog.size === 0) {
    const where = pools.length > 0 ? ` in its pools (STEPMESH_POOLS): ${pools.join(", ")}` : "";
    throw invalid(`the worker has nothing to host${where}`);
  }

  const named = [...catalog.values()].filter((definition) => definition.kind !== "tool");
  const tools = [...catalog.values()].filter((definition) => definition.kind === "tool");
  const offer = fromPlain(OfferSchema, {
    namespace: settings.namespace,
    workerId: `${options.name ?? variable("WORKER_NAME") ?? hostname()}-${randomBytes(4).toString("hex")}`,
    hosted: [
      ...named.map(({ name, pool }) => ({ name, pool })),
      ...tools
        .filter((tool) => tool.concurrency)
        .map(({ name, pool, concurrency }) => ({ tool: name, pool, slots: concurrency })),
    ],
    tools: tools.map(({ name, description, inputSchema, pool, unsafeToRepeat }) => ({
      name,
      description,
      inputSchema,
      pool,
      unsafeToRepeat,
    })),
    slots,
    reattaches: true,
    answersProbes: true,
    cacheBytes: options.cacheBytes ?? 64 << 20,
  });
  return { settings, offer, drainTimeout, listen, catalog };
}
