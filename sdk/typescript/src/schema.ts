import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { Ajv, type ErrorObject } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";

import { invalid, messageOf } from "./errors.js";
import { decode } from "./json.js";
import type { Values } from "./types.js";

/** A Standard Schema, such as one of zod, or a JSON Schema (2020-12, or draft 7 if its `$schema` says so). */
export type Schema<T> = StandardSchemaV1<unknown, T> | (Values & { "~standard"?: never });

export interface Validator {
  /** Gives the value to use, or names each field that does not fit. */
  check(json: Uint8Array): Promise<{ value?: unknown; problems?: string }>;
  /** Throws if the schema's library cannot express it. */
  jsonSchema(): Values;
}

const validators = new WeakMap<object, Validator>();

export function validatorOf(schema: Schema<unknown>): Validator {
  let validator = validators.get(schema);
  if (!validator) {
    validator = schema["~standard"] ? ofStandard(schema["~standard"]) : ofJsonSchema(schema);
    validators.set(schema, validator);
  }
  return validator;
}

function ofStandard(standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>): Validator {
  return {
    async check(json) {
      const result = await standard.validate(decode(json));
      if (!result.issues) return { value: result.value };
      const labels = (path: StandardSchemaV1.Issue["path"] = []): string[] =>
        path.map((part) => String(typeof part === "object" ? part.key : part));
      return { problems: describe(result.issues.map((issue) => [labels(issue.path), issue.message])) };
    },
    jsonSchema() {
      if (!standard.jsonSchema) {
        throw invalid(
          `this schema of ${standard.vendor} gives no JSON Schema; ` +
            "use one that follows Standard JSON Schema, such as zod 4.2, or a JSON Schema",
        );
      }
      return { ...standard.jsonSchema.input({ target: "draft-2020-12" }) };
    },
  };
}

function ofJsonSchema(schema: Values): Validator {
  const Dialect = String(schema.$schema).includes("draft-07") ? Ajv : Ajv2020;
  try {
    const validate = new Dialect({ allErrors: true, strict: false, validateFormats: false }).compile(schema);
    return {
      // Ajv does not count a bigint as a number.
      check: (json) =>
        Promise.resolve(
          validate(decode(json, { exact: false }))
            ? { value: decode(json) }
            : { problems: describe((validate.errors ?? []).map(locate)) },
        ),
      jsonSchema: () => schema,
    };
  } catch (error) {
    throw invalid(`the JSON Schema is not valid: ${messageOf(error)}`);
  }
}

function locate({ instancePath, params, message = "does not fit" }: ErrorObject): [string[], string] {
  const path = instancePath.split("/").slice(1);
  return typeof params.additionalProperty === "string"
    ? [[...path, params.additionalProperty], "is not allowed"]
    : [path, message];
}

const mostProblems = 20;

function describe(problems: [path: string[], message: string][]): string {
  const shown = problems
    .slice(0, mostProblems)
    .map(([path, message]) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  return shown.join("; ") + (problems.length > mostProblems ? `; and ${problems.length - mostProblems} more` : "");
}
