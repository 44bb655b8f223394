// Reads the checkpoints that a run's tasks followed. They last as long as the thread's history.
import { call, pageFrom } from "../api";
import { instant } from "../format";
import type { Checkpoint, Run } from "../wire";

const FIRST_PAGE = 20;
const LATER_PAGE = 400;

/** Those of one graph, newest first. */
export interface Steps {
  checkpoints: Checkpoint[];
  /** The run has earlier ones, which were not read. */
  cut: boolean;
}

/** Holds what has been read of one run, so that following it costs only what is new. */
export class RunRecord {
  private readonly graphs = new Map<string, Steps & { final: boolean }>();

  constructor(
    private readonly threadId: string,
    /** The most checkpoints to read of each graph. */
    private readonly most: number,
  ) {}

  /** `final` says that the graph's part in the run has ended, so it need not be read again. */
  async read(run: Run, ns: string, final: boolean, signal: AbortSignal): Promise<Steps> {
    const known = this.graphs.get(ns);
    if (known?.final) return known;
    const began = instant(run.startedAt ?? run.createdAt);
    // The newest one that is known is read again, since its tasks have gone on.
    const knownId = known?.checkpoints[0]?.checkpoint.id ?? "";
    const isLast = (state: Checkpoint): boolean =>
      state.checkpoint.id <= knownId || (state.runId !== run.id && instant(state.createdAt) < began);

    const fresh: Checkpoint[] = [];
    let pageToken = ns === "" && run.checkpointId ? pageFrom(run.checkpointId) : "";
    do {
      const limit = fresh.length ? LATER_PAGE : FIRST_PAGE;
      const request = { checkpointNs: ns, limit, pageToken, withoutValues: true, withBriefArgs: true };
      const page = await call("ListHistory", { threadId: this.threadId, ...request }, signal);
      const states = page.states as Checkpoint[];
      const last = states.findIndex(isLast);
      fresh.push(...(last < 0 ? states : states.slice(0, last + 1)));
      pageToken = last < 0 ? page.nextPageToken : "";
    } while (pageToken && fresh.length < this.most);

    const oldestId = fresh.at(-1)?.checkpoint.id ?? "";
    const older = pageToken ? [] : (known?.checkpoints.filter((state) => state.checkpoint.id < oldestId) ?? []);
    const steps = { checkpoints: [...fresh, ...older], cut: pageToken !== "" || (known?.cut ?? false), final };
    this.graphs.set(ns, steps);
    return steps;
  }
}
