import { Play } from "lucide-preact";
import type { VNode } from "preact";
import { call, gather } from "../api";
import { draft, dropDrafts, keepDraft, once } from "../drafts";
import { useAction, useQuery } from "../hooks";
import { type Json, decode, encode } from "../json";
import { go, href } from "../route";
import { Form } from "../ui/parts";
import { Loaded } from "../ui/states";
import type { GraphSpec, ResponseOf, RunRequest } from "../wire";
import { type Editable, Editor, valueOf } from "./Editor";
import { DraftField } from "./Fields";
import { fieldOf, inputField } from "./schema";

type Assistant = ResponseOf<"listAssistants">["assistants"][number];

const MOST_ASSISTANTS = 1000;

interface Choices {
  assistants: Assistant[];
  inputSchema: Json | undefined;
}

async function readChoices(spec: GraphSpec, signal: AbortSignal): Promise<Choices> {
  const [all, schemas] = await Promise.all([
    gather(MOST_ASSISTANTS, async (limit, pageToken) => {
      const page = await call("ListAssistants", { limit, pageToken }, signal);
      return [page.assistants, page.nextPageToken];
    }),
    // Without them the form is made from the spec, which has the schemas of plain types.
    spec.taggedValues ? call("Schemas", { graph: spec.name }, signal).catch(() => undefined) : undefined,
  ]);
  return {
    assistants: all.items.filter((assistant) => assistant.graph === spec.name),
    inputSchema: schemas?.input_schema ?? undefined,
  };
}

function Inputs({ spec, thread, assistants, inputSchema }: { spec: GraphSpec; thread: string } & Choices): VNode {
  const scope = `start ${JSON.stringify([spec.name, thread])} `;
  const input: Editable = { name: `${scope}input`, label: "Input", field: inputField(spec, inputSchema) };
  const context: Editable = {
    name: `${scope}context`,
    label: "Context",
    field: fieldOf("Context", decode(spec.contextSchema)),
  };
  const assistant = assistants.find(({ id }) => id === draft(`${scope}assistant`));

  async function submit(): Promise<void> {
    const value = valueOf(input);
    const given = valueOf(context);
    const named = draft<string>(`${scope}thread`) ?? thread;
    const run: RunRequest = {
      graph: assistant?.id ?? spec.name,
      input: encode(value === undefined ? {} : value),
      context: given === undefined ? undefined : encode(given),
      keepPause: true,
    };
    const threadId = await once(scope, [named, run], async (idempotencyKey) => {
      const id = named || `${spec.name}-${idempotencyKey.slice(0, 10)}`;
      await call(assistant ? "StartAssistant" : "StartRun", { run: { ...run, threadId: id, idempotencyKey } });
      return id;
    });
    dropDrafts(scope);
    go(href("thread", { id: threadId }));
  }
  return (
    <Form action={useAction()} submit={submit}>
      <Editor editable={input} heading={<h2>Start a run</h2>} />
      {assistants.length > 0 && (
        <label class="field">
          Assistant
          <select
            value={assistant?.id ?? ""}
            onChange={(event) => keepDraft(`${scope}assistant`, event.currentTarget.value)}
          >
            <option value="">None</option>
            {assistants.map(({ id, name }) => (
              <option value={id}>{name || id}</option>
            ))}
          </select>
        </label>
      )}
      <details open={thread !== "" || undefined}>
        <summary>Thread and context</summary>
        <div class="form">
          <DraftField
            name={`${scope}thread`}
            label="Thread id"
            initial={thread}
            hint="Leave it empty for a new thread."
          />
          <Editor editable={context} heading={context.field.kind === "group" ? <h3>Context</h3> : undefined} />
        </div>
      </details>
      <div class="buttons">
        <button class="primary">
          <Play />
          Start run
        </button>
      </div>
    </Form>
  );
}

/** Starts a run, on a new thread unless one is named. */
export function StartForm({ spec, thread }: { spec: GraphSpec; thread: string }): VNode {
  return (
    <Loaded query={useQuery([spec.name, spec.build], (signal) => readChoices(spec, signal))}>
      {(choices) => <Inputs spec={spec} thread={thread} {...choices} />}
    </Loaded>
  );
}
