import { CircleAlert, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { Refusal } from "../api";
import { sentence } from "../format";
import type { Query } from "../hooks";

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children: ComponentChildren;
}): VNode {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon />
      </span>
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  );
}

const ADVICE: Record<string, string> = {
  unavailable: "Check that it is running; `stepmesh doctor` says what it lacks.",
  "not found": "Check the name, and the namespace in the sidebar.",
  "permission denied": "Choose another namespace, or sign in with another token.",
  stale: "Somebody else has acted on it. Check what it shows now.",
  "thread busy": "Wait for its run to end, or cancel the run.",
};

/** Shows the parts of a sentence that are between backticks as code. */
export const WithCode = ({ text }: { text: string }): VNode => (
  <>{text.split("`").map((part, i) => (i % 2 ? <code>{part}</code> : part))}</>
);

const adviceOn = (error: Error): string => (error instanceof Refusal && ADVICE[error.code]) || "";

export function Problem({ error }: { error?: Error }): VNode | null {
  if (!error) return null;
  return (
    <div class="notice failed" role="alert">
      <CircleAlert />
      <div>
        <p>{sentence(error.message)}</p>
        {adviceOn(error) && (
          <p class="muted">
            <WithCode text={adviceOn(error)} />
          </p>
        )}
      </div>
    </div>
  );
}

export const Loading = (): VNode => (
  <div class="loading" role="status">
    <span class="spinner" />
    Loading…
  </div>
);

/** Shows a query's data, or why there is none. Data that cannot be refreshed stays, under a warning. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ComponentChildren }): VNode {
  if (query.data !== undefined) {
    return (
      <>
        {query.error && (
          <p class="toast" role="alert">
            This may be out of date. {sentence(query.error.message)}
          </p>
        )}
        {children(query.data)}
      </>
    );
  }
  if (!query.error) return <Loading />;
  return (
    <div role="alert" class="unloaded">
      <Empty icon={CircleAlert} title="This could not be loaded">
        <p>{sentence(query.error.message)}</p>
        <p>
          <WithCode text={adviceOn(query.error)} />
        </p>
        <button onClick={query.reload}>Try again</button>
      </Empty>
    </div>
  );
}
