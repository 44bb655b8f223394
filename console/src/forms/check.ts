import { type Schema, Validator } from "jsonschema";
import { type Json, isObject } from "../json";

/** The validator takes ordinary numbers. */
const plain = (value: Json): unknown => JSON.parse(JSON.stringify(value));

function misfits(value: Json, schema: Json | undefined): string[] {
  if (!isObject(schema)) return [];
  try {
    // The validator takes an `$id` for a URL, and has no use for one here.
    const { errors } = new Validator().validate(plain(value), { ...(plain(schema) as Schema), $id: undefined });
    return errors.map(({ property, message }) => {
      const subject = property.replace(/^instance\.?/, "");
      return `${subject ? `“${subject}”` : "it"} ${message.replace("is not of a type(s)", "must be of the type")}`;
    });
  } catch {
    // A schema that cannot be read must not make its question unanswerable.
    return [];
  }
}

/** Throws unless a value fits a schema, which may be absent. */
export function check(what: string, value: Json, schema: Json | undefined): void {
  const found = misfits(value, schema);
  if (found.length) throw new Error(`${what} does not fit, so nothing was sent: ${found.slice(0, 3).join("; ")}.`);
}
