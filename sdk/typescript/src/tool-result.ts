import type { Values } from "./types.js";

/** What a call of a tool gives. */
export class ToolResult {
  /** What a model is shown: text, or blocks such as `{ type: "text", text: "…" }`. */
  readonly content: string | Values[];
  /** Any JSON for programs, which a model is not shown. */
  readonly artifact?: unknown;
  /** The content tells of a mistake that the caller can act on. A fault of the tool is thrown instead. */
  readonly isError: boolean;

  constructor({
    content,
    artifact,
    isError = false,
  }: {
    content: string | Values[];
    artifact?: unknown;
    isError?: boolean;
  }) {
    this.content = content;
    this.artifact = artifact;
    this.isError = isError;
  }

  /** The content, or its text blocks with a line break between them. */
  get text(): string {
    if (typeof this.content === "string") return this.content;
    return this.content
      .filter((block) => block.type === "text")
      .map((block) => block.text)
      .join("\n");
  }

  toJSON(): Values {
    return { content: this.content, artifact: this.artifact, is_error: this.isError || undefined };
  }

  /** @internal */
  static fromWire(wire: unknown): ToolResult {
    const {
      content,
      artifact,
      is_error: isError,
    } = wire as { content: string | Values[]; artifact?: unknown; is_error?: boolean };
    return new ToolResult({ content, artifact, isError });
  }
}
