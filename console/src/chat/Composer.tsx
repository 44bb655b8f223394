import { ArrowUp, Paperclip, X } from "lucide-preact";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { startRun } from "../api";
import { draft, keepDraft } from "../drafts";
import { size } from "../format";
import { userMessage } from "../forms/schema";
import { useAction } from "../hooks";
import { type Json, encode } from "../json";
import { Form } from "../ui/parts";
import { Problem } from "../ui/states";
import { type Thread, word } from "../wire";
import type { Attachment } from "./messages";

const LARGEST_FILE = 10 << 20;

const textName = (threadId: string): string => `message ${JSON.stringify(threadId)} text`;
const filesName = (threadId: string): string => `message ${JSON.stringify(threadId)} files`;
const textOf = (threadId: string): string => draft<string>(textName(threadId)) ?? "";
const filesOf = (threadId: string): Attachment[] => draft<Attachment[]>(filesName(threadId)) ?? [];

/** Puts a message that was not sent back in front of what is being typed. */
export function giveBack(threadId: string, text: string, attachments: Attachment[]): void {
  keepDraft(textName(threadId), [text, textOf(threadId)].filter(Boolean).join("\n"));
  keepDraft(filesName(threadId), [...attachments.filter(({ data }) => data), ...filesOf(threadId)]);
}

async function attach(threadId: string, files: File[]): Promise<void> {
  for (const file of files) {
    if (file.size > LARGEST_FILE) throw new Error(`${file.name} is larger than the limit of ${size(LARGEST_FILE)}.`);
    const data = new Uint8Array(await file.arrayBuffer()).toBase64();
    const attachment = { name: file.name, type: file.type || "application/octet-stream", data, url: "" };
    keepDraft(filesName(threadId), [...filesOf(threadId), attachment]);
  }
}

/** In LangChain's form, which Go's agents take too. */
function contentOf(text: string, attachments: Attachment[]): Json {
  const blocks = attachments.map(({ name, type, data }): Json => {
    const kind = /^(image|audio)\//.exec(type)?.[1] ?? "file";
    return { type: kind, mime_type: type, base64: data, ...(kind === "file" && { filename: name }) };
  });
  return blocks.length ? [...(text.trim() ? [{ type: "text", text }] : []), ...blocks] : text;
}

const PLACEHOLDERS: Record<string, string> = {
  paused: "Queue a message for after this pause",
  busy: "Queue a message",
  failed: "A new message drops what has failed",
};

export function Composer({ thread, channel }: { thread: Thread; channel: string }): VNode {
  const threadId = thread.id;
  const picker = useRef<HTMLInputElement>(null);
  const attaching = useAction();
  const files = filesOf(threadId);

  async function submit(): Promise<void> {
    const text = textOf(threadId);
    if (!text.trim() && !files.length) return;
    const input = encode({ [channel]: userMessage(contentOf(text, files)) });
    await startRun(textName(threadId), { threadId, input, keepPause: true, keepSettings: true });
    // More may have been typed meanwhile.
    const typed = textOf(threadId);
    keepDraft(textName(threadId), typed.startsWith(text) ? typed.slice(text.length).trimStart() : typed);
    keepDraft(
      filesName(threadId),
      filesOf(threadId).filter((file) => !files.includes(file)),
    );
  }
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    (event.currentTarget as HTMLTextAreaElement).form?.requestSubmit();
  };
  const take = (list: FileList | null | undefined): void => {
    const taken = [...(list ?? [])];
    if (taken.length) attaching.run(() => attach(threadId, taken));
  };
  const onPick = (): void => {
    take(picker.current!.files);
    picker.current!.value = "";
  };
  return (
    <div class="composer">
      <Problem error={attaching.error} />
      {files.length > 0 && (
        <div class="attachments">
          {files.map((file) => (
            <button
              aria-label={`Remove ${file.name}`}
              onClick={() =>
                keepDraft(
                  filesName(threadId),
                  files.filter((other) => other !== file),
                )
              }
            >
              <span class="name">{file.name}</span>
              <X />
            </button>
          ))}
        </div>
      )}
      <Form action={useAction()} submit={submit} class="compose">
        <input ref={picker} type="file" multiple hidden onChange={onPick} />
        <button type="button" class="quiet" aria-label="Attach files" onClick={() => picker.current!.click()}>
          <Paperclip />
        </button>
        <textarea
          aria-label="Message"
          placeholder={PLACEHOLDERS[word(thread.status)] ?? "Send a message"}
          rows={1}
          value={textOf(threadId)}
          onInput={(event) => keepDraft(textName(threadId), event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => take(event.clipboardData?.files)}
        />
        <button class="primary" aria-label="Send">
          <ArrowUp />
        </button>
      </Form>
    </div>
  );
}
