import { CalendarClock } from "lucide-preact";
import type { VNode } from "preact";
import { type Listing, call, gather, mayWrite } from "../api";
import { sentence } from "../format";
import { href } from "../route";
import { ListView } from "../ui/ListView";
import { Act, Ago, Badge } from "../ui/parts";
import { Empty } from "../ui/states";
import type { ResponseOf } from "../wire";

type Schedule = ResponseOf<"listSchedules">["schedules"][number];

const load = (wanted: number, signal: AbortSignal): Promise<Listing<Schedule>> =>
  gather(wanted, async (limit, pageToken) => {
    const page = await call("ListSchedules", { limit, pageToken }, signal);
    return [page.schedules, page.nextPageToken];
  });

function nextTick({ paused, nextTickAt }: Schedule): VNode {
  return nextTickAt ? <Ago time={nextTickAt} /> : <Badge status={paused ? "paused" : "ended"} />;
}

function lastTick({ lastTick: tick }: Schedule): VNode {
  if (!tick?.at) return <span class="muted">None yet</span>;
  if (tick.error) return <span class="failed toned">{sentence(tick.error.message)}</span>;
  return (
    <a href={href("thread/timeline", { id: tick.threadId, run: tick.runId })}>
      Its run, <Ago time={tick.at} />
    </a>
  );
}

function actions({ id, paused }: Schedule): VNode {
  const setPaused = (to: boolean) => () => call("UpdateSchedule", { schedule: { id, paused: to }, fields: "paused" });
  return (
    <>
      <Act disabled={paused} change={setPaused(true)}>
        Pause
      </Act>
      <Act disabled={!paused} change={setPaused(false)}>
        Resume
      </Act>
      <Act confirm={`Delete the schedule ${id}?`} change={() => call("DeleteSchedule", { id })}>
        Delete
      </Act>
    </>
  );
}

export const Schedules = (): VNode => (
  <ListView
    title="Schedules"
    about="Runs that start by themselves."
    load={load}
    keyOf={({ id }) => id}
    columns={[
      ["Schedule", ({ id }) => <b>{id}</b>],
      ["Graph", ({ run }) => run.graph || run.threadId],
      ["When", ({ expression, timeZone }) => <code>{`${expression} ${timeZone || "UTC"}`}</code>],
      ["Next tick", nextTick],
      ["Last tick", lastTick],
      mayWrite() && ["Actions", actions],
    ]}
    empty={
      <Empty icon={CalendarClock} title="No schedules">
        <p>
          Make one with <code>stepmesh schedules create</code>.
        </p>
      </Empty>
    }
  />
);
