import { Search } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { amend, param } from "../route";

const TYPING_PAUSE = 200;

/** Keeps its text in the URL, as `q`. */
export function SearchBox({ label, placeholder }: { label: string; placeholder: string }): VNode {
  const [text, setText] = useState(param("q"));
  // A later effect could undo a key pressed since.
  useLayoutEffect(() => setText(param("q")), [param("q")]);
  useEffect(() => {
    const timer = text === param("q") ? 0 : setTimeout(() => amend({ q: text, n: "" }), TYPING_PAUSE);
    return () => clearTimeout(timer);
  }, [text]);
  return (
    <label class="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={placeholder}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
    </label>
  );
}
