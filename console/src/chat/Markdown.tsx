// A message is written by a model or a stranger. Its HTML stays text, its remote images become links, what is left is
// sanitised, and the page's content security policy stands behind all three.
import DOMPurify from "dompurify";
import { Marked, type Token } from "marked";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Past this many characters a text is shown whole, but as it is, since parsing it could stall the page. */
const LONGEST_PARSED = 200_000;

function linkInPlaceOfRemoteImage(token: Token): void {
  if (token.type !== "image" || /^data:image\/(png|jpeg|gif|webp);base64,/.test(token.href as string)) return;
  const host = URL.parse(token.href as string)?.host || "an unknown place";
  const text = `Image${token.text ? ` “${token.text}”` : ""} at ${host}`;
  Object.assign(token, { type: "link", tokens: [{ type: "text", raw: text, text }] });
}

const markdown = new Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: { checkbox: ({ checked }) => (checked ? "☑ " : "☐ ") },
  walkTokens: linkInPlaceOfRemoteImage,
});

const TAGS = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr img li ol p pre strong table tbody td th thead tr ul";
DOMPurify.setConfig({
  ALLOWED_TAGS: TAGS.split(" "),
  ALLOWED_ATTR: ["align", "alt", "href", "src", "start", "title"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
  RETURN_DOM_FRAGMENT: true,
});
DOMPurify.addHook("afterSanitizeAttributes", (element) => {
  if (element.hasAttribute("href")) {
    element.setAttribute("target", "_blank");
    element.setAttribute("rel", "noreferrer");
  }
  // These scroll sideways, which takes the focus.
  if (element.tagName === "PRE" || element.tagName === "TABLE") element.setAttribute("tabindex", "0");
});

function render(text: string): Node {
  try {
    const html = markdown.parse(text, { async: false });
    return DOMPurify.sanitize(html, { RETURN_DOM_FRAGMENT: true }) ?? new Text(text);
  } catch {
    // Quotes or lists that nest deeply enough overflow the parser's stack.
    return new Text(text);
  }
}

function Parsed({ text }: { text: string }): VNode {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => box.current!.replaceChildren(render(text)), [text]);
  return <div class="markdown" ref={box} />;
}

export const Markdown = ({ text }: { text: string }): VNode =>
  text.length > LONGEST_PARSED ? <p class="prose">{text}</p> : <Parsed text={text} />;
