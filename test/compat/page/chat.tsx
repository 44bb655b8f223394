// A chat on LangGraph's two React hooks: the one for run streams, and the one for the thread protocol.
import { useStream } from "@langchain/langgraph-sdk/react";
import { useStream as useThreadStream } from "@langchain/react";
import { useState, type ReactElement } from "react";
import { createRoot } from "react-dom/client";

const query = new URLSearchParams(location.search);
const connection = {
  apiUrl: query.get("api") ?? "",
  apiKey: query.get("key") ?? "",
  assistantId: query.get("graph") ?? "",
};

function useThreadInURL(): { threadId: string | null; onThreadId: (id: string) => void } {
  const [threadId, setThreadId] = useState(query.get("thread"));
  const onThreadId = (id: string): void => {
    query.set("thread", id);
    history.replaceState(null, "", `?${query}`);
    setThreadId(id);
  };
  return { threadId, onThreadId };
}

function Ask({ label, onText }: { label: string; onText: (text: string) => unknown }): ReactElement {
  return (
    <input
      aria-label={label}
      onKeyDown={(event) => {
        if (event.key === "Enter") onText(event.currentTarget.value);
      }}
    />
  );
}

function Status({ busy, error }: { busy: boolean; error: unknown }): ReactElement {
  return <output>{statusOf({ error, busy })}</output>;
}

const said = (content: string): { messages: { type: "human"; content: string }[] } => ({
  messages: [{ type: "human", content }],
});

function RunStreams(): ReactElement {
  const stream = useStream({
    ...connection,
    ...useThreadInURL(),
    reconnectOnMount: true,
    fetchStateHistory: { limit: 100 },
  });
  return (
    <main>
      {stream.messages.map((message, i) => {
        const about = stream.getMessagesMetadata(message);
        return (
          <div key={message.id}>
            <p>{`${message.type}: ${message.content as string}`}</p>
            <Ask
              label={`Edit ${i}`}
              onText={(text) => stream.submit(said(text), { checkpoint: about?.firstSeenState?.parent_checkpoint })}
            />
            {about?.branchOptions?.map((branch, n) => (
              <button key={branch} onClick={() => stream.setBranch(branch)}>{`Branch ${n + 1}`}</button>
            ))}
          </div>
        );
      })}
      {stream.interrupt && (
        <Ask
          label={stream.interrupt.value as string}
          onText={(resume) => stream.submit(null, { command: { resume } })}
        />
      )}
      <Ask label="Message" onText={(text) => stream.submit(said(text))} />
      <button onClick={() => void stream.stop()}>Stop</button>
      <Status busy={stream.isLoading} error={stream.error} />
    </main>
  );
}

function ThreadProtocol(): ReactElement {
  const stream = useThreadStream({ ...connection, ...useThreadInURL() });
  return (
    <main>
      {stream.messages.map((message) => (
        <p key={message.id}>{`${message.type}: ${message.text}`}</p>
      ))}
      {stream.interrupt && <Ask label={stream.interrupt.value as string} onText={(answer) => stream.respond(answer)} />}
      <Ask label="Message" onText={(text) => stream.submit(said(text))} />
      <button onClick={() => void stream.stop()}>Stop</button>
      <Status busy={stream.isLoading} error={stream.error} />
    </main>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(
  query.get("hook") === "protocol" ? <ThreadProtocol /> : <RunStreams />,
);

function statusOf({ error, busy }: { error: unknown; busy: boolean }): string {
  if (error) return `failed: ${error instanceof Error ? error.message : JSON.stringify(error)}`;
  return busy ? "busy" : "ready";
}
