import { CircleAlert } from "lucide-preact";
import type { VNode } from "preact";
import { call } from "../api";
import { sentence } from "../format";
import { useQuery } from "../hooks";
import { WithCode } from "../ui/states";
import { word } from "../wire";

/** A diagnosis calls NATS, the store and every other coordinator. */
const LOOK_EVERY = 15_000;

/** Says that the store is filling up, or full. It is below the view, where it moves nothing. */
export function StoreWarning(): VNode | null {
  const query = useQuery([], (signal) => call("Diagnose", {}, signal), { every: LOOK_EVERY });
  const spaces = query.data?.checks.filter((check) => check.space) ?? [];
  const full = spaces.find((check) => word(check.level) === "failed");
  const worst = full ?? spaces.find((check) => word(check.level) === "warning");
  if (!worst) return null;
  return (
    <div class={`notice strip ${full ? "failed" : "paused"}`} role="status" aria-label="Space in the store">
      <CircleAlert />
      <div>
        <details>
          <summary>
            <b>{full ? "The store is full" : "The store is filling up"}</b>{" "}
            {full ? "New runs are refused." : "At its limit, new runs are refused."}
          </summary>
          <p>
            <WithCode text={sentence(worst.detail)} />
          </p>
        </details>
      </div>
    </div>
  );
}
