import { CircleAlert, Compass } from "lucide-preact";
import { type VNode, render } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { session, takeLinkedToken } from "./api";
import { useQuery } from "./hooks";
import { href, namespace, view } from "./route";
import { ThreadView } from "./thread/ThreadView";
import { Empty, Loaded } from "./ui/states";
import { GraphView, Graphs } from "./views/Graphs";
import { Inbox } from "./views/Inbox";
import { Limits } from "./views/Limits";
import { Releases } from "./views/Releases";
import { Schedules } from "./views/Schedules";
import { Sidebar } from "./views/Sidebar";
import { SignIn, openSession } from "./views/SignIn";
import { Store } from "./views/Store";
import { StoreWarning } from "./views/StoreWarning";
import { Threads } from "./views/Threads";
import { Waiting } from "./views/Waiting";
import { Webhooks } from "./views/Webhooks";
import { Workers } from "./views/Workers";

const VIEWS = new Map([
  ["", Graphs],
  ["graphs", Graphs],
  ["graph", GraphView],
  ["threads", Threads],
  ["thread", ThreadView],
  ["inbox", Inbox],
  ["waiting", Waiting],
  ["schedules", Schedules],
  ["webhooks", Webhooks],
  ["store", Store],
  ["workers", Workers],
  ["releases", Releases],
  ["limits", Limits],
]);

const Nowhere = (): VNode => (
  <Empty icon={Compass} title="There is no such page">
    <a class="button" href={href("graphs")}>
      Go to the graphs
    </a>
  </Empty>
);

function Page({ name }: { name: string }): VNode {
  const [crash, retry] = useErrorBoundary() as [Error | undefined, () => void];
  const main = useRef<HTMLElement>(null);
  // The link that led here may be gone, so the keyboard carries on from the new view. A later effect
  // would take the focus from a user who had begun to type.
  useLayoutEffect(() => main.current?.focus(), []);
  const View = VIEWS.get(name) ?? Nowhere;
  return (
    <main ref={main} tabIndex={-1}>
      {crash ? (
        <Empty icon={CircleAlert} title="This view could not be shown">
          <p>{crash.message}</p>
          <button onClick={retry}>Try again</button>
        </Empty>
      ) : (
        <View />
      )}
    </main>
  );
}

function Greeting(): VNode {
  return (
    <main>
      <Loaded query={useQuery([], openSession, { every: 2000 })}>{() => null}</Loaded>
    </main>
  );
}

function Console(): VNode {
  if (!session.value) return session.value === null ? <SignIn /> : <Greeting />;
  const name = view.value.split("/")[0]!;
  return (
    <>
      <Sidebar />
      <div class="stage">
        <Page key={`${namespace.value} ${name}`} name={name} />
        <StoreWarning />
      </div>
    </>
  );
}

if ("rawJSON" in JSON && "fromBase64" in Uint8Array) {
  takeLinkedToken();
  // Pictures are measured in this font.
  await document.fonts.load("500 13px Inter").catch(() => undefined);
  const root = document.createElement("div");
  root.id = "console";
  document.body.append(root);
  render(<Console />, root);
} else {
  document.body.append("The Stepmesh console needs a newer browser: Chrome 140, Firefox 135 or Safari 18.4.");
}
