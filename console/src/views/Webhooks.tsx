import { Webhook } from "lucide-preact";
import type { VNode } from "preact";
import { type Listing, call, gather, mayWrite } from "../api";
import { href, param } from "../route";
import { ListView } from "../ui/ListView";
import { Act, Ago, Badge } from "../ui/parts";
import { Empty } from "../ui/states";
import { StatusFilter } from "../ui/StatusFilter";
import { type ResponseOf, word } from "../wire";

type Delivery = ResponseOf<"listDeliveries">["deliveries"][number];

/** The status has no index, so a search for a rare one reads only this many pages at a time. */
const PAGES_PER_ENTRY = 0.4;

function load(wanted: number, signal: AbortSignal): Promise<Listing<Delivery>> {
  const status = param("status")
    ? (`DELIVERY_STATUS_${param("status").toUpperCase()}` as Delivery["status"])
    : undefined;
  async function page(limit: number, pageToken: string): Promise<[Delivery[], string]> {
    const { deliveries, nextPageToken } = await call("ListDeliveries", { status, limit, pageToken }, signal);
    return [deliveries, nextPageToken];
  }
  return gather(wanted, page, wanted * PAGES_PER_ENTRY);
}

const tries = ({ tries: made, lastFailure, nextTryAt }: Delivery): VNode => (
  <>
    {made} {lastFailure && <span class="hint">The last failure: {lastFailure}. </span>}
    {nextTryAt && (
      <span class="hint">
        The next is <Ago time={nextTryAt} />.
      </span>
    )}
  </>
);

export const Webhooks = (): VNode => (
  <ListView
    title="Webhooks"
    about="Their deliveries, newest first."
    identity={[param("status")]}
    load={load}
    keyOf={({ id }) => id}
    columns={[
      [
        "Thread",
        ({ threadId, runId }) => <a href={href("thread/timeline", { id: threadId, run: runId })}>{threadId}</a>,
      ],
      ["Status", ({ status }) => <Badge status={word(status)} />],
      ["To", ({ origin }) => origin],
      ["Tries", tries],
      ["Made", ({ createdAt }) => <Ago time={createdAt} />],
      mayWrite() && ["Actions", ({ id }) => <Act change={() => call("ResendDelivery", { id })}>Send again</Act>],
    ]}
    empty={
      <Empty icon={Webhook} title="No deliveries">
        <p>A run that names a webhook has it called when it ends or pauses.</p>
      </Empty>
    }
  >
    <div class="filters">
      <StatusFilter statuses={["Pending", "Failed", "Delivered"]} />
    </div>
  </ListView>
);
