import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { capital } from "../format";
import type { Fault } from "../wire";
import { type Frame, chainOf } from "./traceback";
import { LongText } from "./Value";

/** A Python error's text may be one word, such as 'discount', which means little without its type. */
function Headline({ error: { type, message } }: { error: Fault }): VNode {
  const [blame = ""] = /^.*? failed: /.exec(message) ?? [];
  const cause = message.slice(blame.length);
  // Go's types, such as *fmt.wrapError, tell a reader nothing.
  const isTelling = type && !type.startsWith("*") && !cause.startsWith(type);
  return (
    <p class="prose">
      {capital(blame)}
      {isTelling && <b>{type}: </b>}
      <LongText text={cause} />
    </p>
  );
}

function Frames({ frames, label }: { frames: Frame[]; label: string }): VNode | null {
  if (!frames.length) return null;
  return (
    <ol aria-label={label}>
      {frames.map(({ name, place, code }) => (
        <li>
          {code && <code class="source">{code}</code>}
          <code class="muted">
            {name && `in ${name.split("/").at(-1)}, `}
            {place}
          </code>
        </li>
      ))}
    </ol>
  );
}

const MOST_CAUSES = 3;

/** An error with its type, the frames of the program's own code, its causes, and the whole trace folded away. */
export function Failure({ error, mostFrames = 8 }: { error: Fault; mostFrames?: number }): VNode {
  const [last, ...causes] = useMemo(() => chainOf(error.trace), [error.trace]);
  return (
    <div class="failure">
      <Headline error={error} />
      <Frames frames={last!.frames.slice(0, mostFrames)} label="Frames in your code" />
      {causes.slice(0, MOST_CAUSES).map(({ summary, frames }) => (
        <>
          <p class="prose">
            It followed <LongText text={summary} fold={200} />
          </p>
          <Frames frames={frames.slice(0, mostFrames)} label="Frames of the earlier error" />
        </>
      ))}
      {error.trace && (
        <details>
          <summary>The whole trace</summary>
          <pre>{error.trace}</pre>
        </details>
      )}
    </div>
  );
}
