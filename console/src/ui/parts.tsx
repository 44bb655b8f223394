import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { ago, when } from "../format";
import { type Action, useAction } from "../hooks";
import type { JsonObject } from "../json";
import { Problem } from "./states";

export const Badge = ({ status }: { status: string }): VNode => (
  <span class={`badge ${status.split(" ")[0]}`}>{status}</span>
);

export const Ago = ({ time }: { time: string }): VNode => (
  <time dateTime={time} title={when(time)}>
    {ago(time)}
  </time>
);

const MOST_TAGS = 4;

/** The first keys of some metadata, as a search takes them. */
export const Metadata = ({ values }: { values: JsonObject }): VNode => (
  <>
    {Object.entries(values)
      .slice(0, MOST_TAGS)
      .map(([key, value]) => (
        <span class="tag name">{`${key}=${JSON.stringify(value)}`.slice(0, 60)}</span>
      ))}
  </>
);

interface HeaderProps {
  title: string;
  /** The view that this one is part of: its name and URL. */
  parent?: [string, string];
  about?: ComponentChildren;
  children?: ComponentChildren;
}

export function Header({ title, parent, about, children }: HeaderProps): VNode {
  useEffect(() => {
    document.title = `${title} · Stepmesh`;
  }, [title]);
  return (
    <header class="header">
      {parent && (
        <a class="crumb" href={parent[1]}>
          {parent[0]}
        </a>
      )}
      <h1 title={title}>{title}</h1>
      <div class="about">{about}</div>
      <div class="actions">{children}</div>
    </header>
  );
}

export const More = ({
  when: shown,
  show,
  children,
}: {
  when: boolean;
  show: () => void;
  children: string;
}): VNode | null =>
  shown ? (
    <button type="button" class="more" onClick={show}>
      {children}
    </button>
  ) : null;

interface FormProps {
  action: Action;
  /** The data includes the name and value of the button that was pressed. */
  submit: (data: FormData) => Promise<unknown>;
  class?: string;
  children: ComponentChildren;
}

/** A form that changes something. It shows what went wrong, and keeps what was typed. */
export function Form({ action, submit, class: className = "form", children }: FormProps): VNode {
  const onSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const data = new FormData(form, event.submitter);
    action.run(() => submit(data));
  };
  return (
    <form onSubmit={onSubmit} aria-busy={action.busy}>
      <div class={className}>{children}</div>
      <Problem error={action.error} />
    </form>
  );
}

interface ActProps {
  change: () => Promise<unknown>;
  /** A question to confirm first, for a change that cannot be undone. */
  confirm?: string;
  /** Its name for a screen reader, where several have the same text. */
  label?: string;
  disabled?: boolean;
  children: ComponentChildren;
}

/** A button that makes one change. What went wrong floats above the page, so that nothing moves. */
export function Act({ change, confirm, label, disabled, children }: ActProps): VNode {
  const action = useAction();
  const onClick = (): void => {
    if (confirm === undefined || window.confirm(confirm)) action.run(change);
  };
  return (
    <>
      <button type="button" aria-label={label} aria-busy={action.busy} disabled={disabled} onClick={onClick}>
        {children}
      </button>
      {action.error && (
        <div class="floating">
          <Problem error={action.error} />
          <button type="button" onClick={() => action.run(() => Promise.resolve())}>
            Dismiss
          </button>
        </div>
      )}
    </>
  );
}

/** What was typed in a form's field. */
export const typed = (data: FormData, name: string): string => (data.get(name) as string | null) ?? "";

export function Segments<T extends string>({
  label,
  options,
  value,
  choose,
}: {
  label: string;
  options: T[];
  value: T | undefined;
  choose: (option: T) => void;
}): VNode {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map((option) => (
        <button type="button" aria-pressed={option === value} onClick={() => choose(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}
