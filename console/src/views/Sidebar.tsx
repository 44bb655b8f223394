import { effect, signal } from "@preact/signals";
import { Inbox, LogOut, MessagesSquare, Monitor, Moon, Server, Sun, Workflow } from "lucide-preact";
import type { VNode } from "preact";
import { keepToken, session } from "../api";
import { capital } from "../format";
import { go, href, namespace, view } from "../route";
import { typed } from "../ui/parts";
import { usePaused } from "./Inbox";

const THEMES = { system: Monitor, light: Sun, dark: Moon };
const theme = signal(localStorage.getItem("stepmesh.theme") ?? "system");
effect(() => {
  document.documentElement.dataset.theme = theme.value;
  localStorage.setItem("stepmesh.theme", theme.value);
});

const SECTIONS = { graphs: Workflow, threads: MessagesSquare, inbox: Inbox, workers: Server };
const MOST_COUNTED = 99;

function Waiting(): VNode | null {
  const paused = usePaused(MOST_COUNTED).data;
  return paused?.items.length ? (
    <span class="count">
      {paused.items.length}
      {paused.more && "+"}
    </span>
  ) : null;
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
  session.value = null;
}

export function Sidebar(): VNode {
  const section = Object.keys(SECTIONS).find((name) => name.startsWith(view.value.split("/")[0]!)) ?? "graphs";
  return (
    <aside class="sidebar">
      <a class="brand" href={href("graphs")}>
        <img src="/console/icon.svg" alt="" width={26} height={26} />
        Stepmesh
      </a>
      <nav aria-label="Main">
        {Object.entries(SECTIONS).map(([name, Icon]) => (
          <a href={href(name)} aria-current={name === section ? "page" : undefined}>
            <Icon />
            {capital(name)}
            {name === "inbox" && <Waiting key={namespace.value} />}
          </a>
        ))}
      </nav>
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
