import { Download, ExternalLink, Paperclip } from "lucide-preact";
import type { VNode } from "preact";
import { size } from "../format";
import type { Attachment } from "./messages";

/** Saves a file without opening it, since a page or an SVG would run its scripts with the console's rights. */
function save({ name, data }: Attachment): void {
  // Some forms hold a file of text as it is.
  const content = /^[\w+/\s]*={0,2}$/.test(data) && data.length % 4 === 0 ? Uint8Array.fromBase64(data) : data;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

function Attached({ attachment }: { attachment: Attachment }): VNode {
  const { name, type, data, url } = attachment;
  if (data && /^image\/(png|jpeg|gif|webp)$/.test(type)) return <img src={`data:${type};base64,${data}`} alt={name} />;
  if (data) {
    return (
      <button type="button" onClick={() => save(attachment)}>
        <Download />
        <span class="name">{name}</span>
        <span class="muted">{size(Math.floor(data.length * 0.75))}</span>
      </button>
    );
  }
  const address = URL.parse(url);
  return address && /^https?:$/.test(address.protocol) ? (
    <a class="button" href={url} target="_blank" rel="noreferrer">
      <ExternalLink />
      <span class="name">
        {name} at {address.host}
      </span>
    </a>
  ) : (
    <span class="tag">
      <Paperclip />
      {name}
    </span>
  );
}

/** Shows what a message holds, and only links to what is elsewhere. */
export function Attachments({ attachments }: { attachments: Attachment[] }): VNode | null {
  if (!attachments.length) return null;
  return (
    <div class="attachments">
      {attachments.map((attachment) => (
        <Attached attachment={attachment} />
      ))}
    </div>
  );
}
