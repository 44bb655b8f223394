import { effect, signal } from "@preact/signals";
import {
  CalendarClock,
  Database,
  Gauge,
  Hourglass,
  Inbox,
  LogOut,
  Menu,
  MessagesSquare,
  Monitor,
  Moon,
  Package,
  Server,
  Sun,
  Webhook,
  Workflow,
} from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, keepToken, mayWrite, ownName, session } from "../api";
import { dropAllDrafts } from "../drafts";
import { capital } from "../format";
import { useQuery } from "../hooks";
import { go, href, namespace, view } from "../route";
import { typed } from "../ui/parts";

const THEMES = { system: Monitor, light: Sun, dark: Moon };
const theme = signal(localStorage.getItem("stepmesh.theme") ?? "system");
effect(() => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem("stepmesh.theme", theme.value);
});

const GROUPS = [
  { graphs: Workflow, threads: MessagesSquare, inbox: Inbox },
  { waiting: Hourglass, schedules: CalendarClock, webhooks: Webhook, store: Database },
  { workers: Server, releases: Package, limits: Gauge },
];
const MOST_COUNTED = 99;

function PausedCount(): VNode | null {
  const load = (signal: AbortSignal) => call("CountThreads", { status: "THREAD_STATUS_PAUSED" }, signal);
  const paused = Number(useQuery([], load, { every: 2000 }).data?.count);
  return paused ? <span class="count">{paused > MOST_COUNTED ? `${MOST_COUNTED}+` : paused}</span> : null;
}

/** The mesh keeps no list of namespaces, so those used in this browser are offered. */
function NamespaceChooser({ section }: { section: string }): VNode {
  const used = (localStorage.getItem("stepmesh.namespaces") ?? "default").split(" ");
  const onSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    const ns = typed(new FormData(event.currentTarget as HTMLFormElement), "ns") || "default";
    localStorage.setItem("stepmesh.namespaces", [...new Set([ns, ...used])].slice(0, 20).join(" "));
    go(href(section, { ns }));
  };
  return (
    <form onSubmit={onSubmit}>
      <label class="field">
        Namespace
        <input
          key={namespace.value}
          name="ns"
          list="namespaces"
          defaultValue={namespace.value}
          autocomplete="off"
          spellcheck={false}
          pattern="[a-z0-9\-]{1,63}"
          title="Lower-case letters, digits and hyphens. Press Enter to switch."
        />
      </label>
      <datalist id="namespaces">
        {used.map((name) => (
          <option value={name} />
        ))}
      </datalist>
    </form>
  );
}

function signOut(): void {
  keepToken("");
  dropAllDrafts();
  session.value = null;
}

export function Sidebar(): VNode {
  const sections = GROUPS.flatMap((group) => Object.keys(group));
  const section = sections.find((name) => name.startsWith(view.value.split("/")[0]!)) ?? "graphs";
  // On a narrow screen, all but the first group is behind a button.
  const [unfolded, setUnfolded] = useState(false);
  useEffect(() => setUnfolded(false), [view.value, namespace.value]);
  return (
    <aside class={unfolded ? "sidebar unfolded" : "sidebar"}>
      <a class="brand" href={href("graphs")} aria-label="Stepmesh">
        <img src="/console/icon.svg" alt="" width={26} height={26} />
        <span class="wide">Stepmesh</span>
      </a>
      <button class="menu quiet" aria-label="Menu" aria-expanded={unfolded} onClick={() => setUnfolded(!unfolded)}>
        <Menu />
      </button>
      <nav aria-label="Main">
        {GROUPS.map((group) => (
          <div>
            {(Object.entries(group) as [string, typeof Inbox][]).map(([name, Icon]) => (
              <a href={href(name)} aria-current={name === section ? "page" : undefined}>
                <Icon />
                {capital(name)}
                {name === "inbox" && <PausedCount key={namespace.value} />}
              </a>
            ))}
          </div>
        ))}
      </nav>
      {mayWrite() && (
        <label class="field">
          Your name
          <input
            value={ownName.value}
            maxLength={50}
            placeholder="Kept with decisions"
            autocomplete="name"
            onInput={(event) => {
              ownName.value = event.currentTarget.value;
            }}
          />
        </label>
      )}
      <NamespaceChooser section={section} />
      <div class="segments" role="group" aria-label="Theme">
        {Object.entries(THEMES).map(([name, Icon]) => (
          <button
            aria-label={`${capital(name)} theme`}
            title={`${capital(name)} theme`}
            aria-pressed={theme.value === name}
            onClick={() => {
              theme.value = name;
            }}
          >
            <Icon />
          </button>
        ))}
      </div>
      {session.value?.tokens && (
        <button onClick={signOut}>
          <LogOut />
          Sign out ({session.value.role})
        </button>
      )}
    </aside>
  );
}
