import type { VNode } from "preact";
import { capital } from "../format";
import { amend, param } from "../route";
import { Segments } from "./parts";

/** Offers "All" and some statuses. It keeps the choice in the URL, as `status`, in lower case. */
export const StatusFilter = ({ statuses }: { statuses: string[] }): VNode => (
  <Segments
    label="Status"
    options={["All", ...statuses]}
    value={capital(param("status")) || "All"}
    choose={(status) => amend({ status: status === "All" ? "" : status.toLowerCase(), n: "" })}
  />
);
