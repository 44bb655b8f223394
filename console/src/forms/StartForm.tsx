import { Play } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { startRun } from "../api";
import { useAction } from "../hooks";
import { decode, encode, parseTyped } from "../json";
import { go, href } from "../route";
import { Form, Segments, typed } from "../ui/parts";
import type { GraphSpec } from "../wire";
import { Fields, JsonField } from "./Fields";
import { fieldOf, inputField, readField } from "./schema";

const newThreadId = (graph: string): string => `${graph}-${crypto.getRandomValues(new Uint8Array(5)).toHex()}`;

/** Starts a run, on a new thread unless one is named. */
export function StartForm({ spec, thread }: { spec: GraphSpec; thread: string }): VNode {
  const [style, setStyle] = useState<"Form" | "JSON">("Form");
  const input = inputField(spec);
  const context = fieldOf("context", decode(spec.contextSchema));

  async function submit(data: FormData): Promise<void> {
    const value = style === "Form" ? readField(input, "input", data) : parseTyped("The input", typed(data, "json"));
    const given = readField(context, "context", data);
    const threadId = typed(data, "thread") || newThreadId(spec.name);
    await startRun({
      graph: spec.name,
      threadId,
      input: encode(value === undefined ? {} : value),
      context: given === undefined ? undefined : encode(given),
    });
    go(href("thread", { id: threadId }));
  }
  return (
    <Form action={useAction()} submit={submit}>
      <div class="spread">
        <h2>Start a run</h2>
        <Segments label="Input as" options={["Form", "JSON"]} value={style} choose={setStyle} />
      </div>
      <fieldset class="form" hidden={style !== "Form"} disabled={style !== "Form"}>
        <Fields field={input} id="input" />
      </fieldset>
      <div hidden={style !== "JSON"}>
        <JsonField label="Input" name="json" initial="{}" />
      </div>
      <details open={thread !== ""}>
        <summary>Thread and context</summary>
        <div class="form">
          <label class="field">
            Thread id
            <input name="thread" defaultValue={thread} placeholder="A new thread" autocomplete="off" />
          </label>
          <Fields field={context} id="context" top={false} />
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
