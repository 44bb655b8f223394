import { type Json, isObject, member, same } from "./json";

/** A value that was added has no `before`, and one that was removed no `after`. */
export interface Change {
  path: string;
  before?: Json;
  after?: Json;
}

/** Lists what differs, as deep as both sides are objects or lists. */
export function diff(before: Json | undefined, after: Json | undefined, path = ""): Change[] {
  if (same(before, after)) return [];
  if (isObject(before) && isObject(after)) {
    return Object.keys({ ...before, ...after }).flatMap((key) =>
      diff(member(before, key), member(after, key), path ? `${path}.${key}` : key),
    );
  }
  if (!Array.isArray(before) || !Array.isArray(after)) return [{ path, before, after }];
  // Without the common end, removing a list's first item would seem to change all the others.
  let end = 0;
  while (end < Math.min(before.length, after.length) && same(before.at(-1 - end), after.at(-1 - end))) end++;
  const was = before.slice(0, before.length - end);
  const is = after.slice(0, after.length - end);
  return Array.from({ length: Math.max(was.length, is.length) }, (_, i) => diff(was[i], is[i], `${path}[${i}]`)).flat();
}
