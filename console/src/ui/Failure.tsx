import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Fault } from "../wire";
import { ownFrames } from "./traceback";
import { LongText } from "./Value";

/** Go's types of error, such as *fmt.wrapError, tell a reader nothing. */
const typeOf = ({ type }: Fault): string => (type.startsWith("*") ? "" : type);

/** An error with its type, the frames of the program's own code, and the whole trace folded away. */
export function Failure({ error, mostFrames = 8 }: { error: Fault; mostFrames?: number }): VNode {
  const frames = useMemo(() => ownFrames(error.trace), [error.trace]);
  return (
    <div class="failure">
      <p class="prose">
        {typeOf(error) && <b>{typeOf(error)} </b>}
        <LongText text={error.message} />
      </p>
      {frames.length > 0 && (
        <ol aria-label="Frames in your code">
          {frames.slice(0, mostFrames).map(({ name, place, code }) => (
            <li>
              {code && <code class="source">{code}</code>}
              <code class="muted">
                {name && `in ${name.split("/").at(-1)}, `}
                {place}
              </code>
            </li>
          ))}
        </ol>
      )}
      {error.trace && (
        <details>
          <summary>The whole trace</summary>
          <pre>{error.trace}</pre>
        </details>
      )}
    </div>
  );
}
