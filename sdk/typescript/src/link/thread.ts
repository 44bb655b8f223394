// The entry point of the thread that holds the stream, so that users' code cannot hold up heartbeats.

import { parentPort, workerData } from "node:worker_threads";

import { Link } from "./link.js";
import type { LinkData, ToLink } from "./messages.js";

const link = new Link(workerData as LinkData, (messages) => parentPort?.postMessage(messages));
parentPort?.on("message", (message: ToLink) => link.take(message));
await link.run();
