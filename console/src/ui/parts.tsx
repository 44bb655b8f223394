import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { mayWrite } from "../api";
import { ago } from "../format";
import type { Action } from "../hooks";
import { Problem } from "./states";

export const Badge = ({ status }: { status: string }): VNode => (
  <span class={`badge ${status.split(" ")[0]}`}>{status}</span>
);

export const Ago = ({ time }: { time: string }): VNode => (
  <time dateTime={time} title={new Date(time).toLocaleString()}>
    {ago(time)}
  </time>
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

export function Table({
  label,
  columns,
  children,
}: {
  label: string;
  columns: string[];
  children: ComponentChildren;
}): VNode {
  return (
    <div class="card table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col">{column}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export const More = ({ when, show, children }: { when: boolean; show: () => void; children: string }): VNode | null =>
  when ? (
    <button class="more" onClick={show}>
      {children}
    </button>
  ) : null;

interface FormProps {
  action: Action;
  /** The data includes the name and value of the button that was pressed. */
  submit: (data: FormData, form: HTMLFormElement) => Promise<unknown>;
  class?: string;
  children: ComponentChildren;
}

/** A form that changes something. It shows what went wrong, and keeps what was typed. */
export function Form({ action, submit, class: className = "form", children }: FormProps): VNode {
  const onSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const data = new FormData(form, event.submitter);
    action.run(() => submit(data, form));
  };
  return (
    <form onSubmit={onSubmit} aria-busy={action.busy}>
      <fieldset class={className} disabled={!mayWrite()}>
        {children}
      </fieldset>
      <Problem error={action.error} />
      {!mayWrite() && <p class="hint">This token can only read. Sign in with a client's token to make changes.</p>}
    </form>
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
  value: T;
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
