import { dirname } from "node:path";
import { at, badInput } from "../../shared/base/errors.js";
import { type Json, type JsonObject, kindOfValue, valueAt } from "../../shared/base/json.js";
import { referencesIn } from "../../shared/workset/substitution.js";
import { isPipe } from "../manifest/files.js";
import type { Document } from "../manifest/lists.js";
import type { FromEntry } from "../render/from.js";
import type { SourceOwner } from "../render/source-opener.js";
import { kindOf } from "./kinds.js";
import { expectObject, expectString, refuseUnknownFields } from "./message.js";

/** A `from` list, and where it was written. */
export interface PlacedFrom extends Pick<SourceOwner, "base" | "givenFiles"> {
  entries: FromEntry[];
  /** Absent for the command line. */
  place?: string;
  /** The works and WorkSets that its document takes releases from. */
  predecessors?: readonly { name: string; cluster: string }[];
}

const tools = ["path", "kustomize", "helm"];
const maxEntries = 100;

/** How one field is checked, and how an editor sees it. */
interface Field {
  check(value: Json, path: string): void;
  schema: JsonObject;
}

const text: Field = {
  check(value, path) {
    if (expectString(value, path) === "") throw badInput(`${path} is empty`);
    if (/\p{Cc}/u.test(String(value))) throw badInput(`${path} may not hold control characters`);
  },
  schema: { type: "string", minLength: 1 },
};

const flag: Field = {
  check(value, path) {
    if (typeof value !== "boolean")
      throw badInput(`${path} must be true or false, not ${kindOfValue(value)}`);
  },
  schema: { type: "boolean" },
};

const assignment: Field = {
  check(value, path) {
    if (!/^[^=\0]+=[^\0]*$/.test(expectString(value, path))) throw badInput(`${path} must be KEY=VALUE`);
  },
  schema: { type: "string", pattern: "^[^=]+=" },
};

function listOf(item: Field): Field {
  return {
    check(value, path) {
      if (!Array.isArray(value)) throw badInput(`${path} must be a list, not ${kindOfValue(value)}`);
      for (const [index, member] of value.entries()) item.check(member, `${path}[${index}]`);
    },
    schema: { type: "array", items: item.schema },
  };
}

/** As everywhere in a document, a field that is null is absent. */
function objectOf(fields: Record<string, Field>, required?: string): Field {
  return {
    check(value, path) {
      const object = expectObject(value, path);
      refuseUnknownFields(object, Object.keys(fields), path);
      for (const [name, field] of Object.entries(fields)) {
        const member = object[name] ?? null;
        if (member !== null) field.check(member, `${path}.${name}`);
        else if (name === required) throw badInput(`${path}.${name} is required`);
      }
    },
    schema: {
      type: "object",
      properties: Object.fromEntries(Object.entries(fields).map(([name, { schema }]) => [name, schema])),
      ...(required && { required: [required] }),
      additionalProperties: false,
    },
  };
}

const optionalFile = objectOf({ path: text, optional: flag }, "path");
const valuesFile: Field = {
  check: (value, path) => (typeof value === "string" ? text : optionalFile).check(value, path),
  schema: { oneOf: [text.schema, optionalFile.schema] },
};

const helm = objectOf(
  {
    chart: text,
    repo: text,
    version: text,
    releaseName: text,
    namespace: text,
    valuesFiles: listOf(valuesFile),
    values: { check: expectObject, schema: { type: "object" } },
    set: listOf(assignment),
    setString: listOf(assignment),
    skipCrds: flag,
  },
  "chart",
);

const entryFields = objectOf({ path: text, kustomize: text, helm, allowDecryptedOutsideSecrets: flag });
const entries = listOf({
  check(value, path) {
    entryFields.check(value, path);
    const { helm: options, ...rest } = expectObject(value, path);
    const named = tools.filter((tool) => expectObject(value, path)[tool] != null);
    if (named.length !== 1) throw badInput(`${path} needs exactly one of ${tools.join(", ")}`);
    const { values, set, setString, ...located } = expectObject(options, path);
    at(path, () => {
      referencesIn({ ...rest, helm: located }, false);
      referencesIn(
        { helm: { values: values ?? null, set: set ?? null, setString: setString ?? null } },
        true,
      );
    });
  },
  schema: { ...entryFields.schema, oneOf: tools.map((tool) => ({ required: [tool] })) },
});

export const fromSchema: JsonObject = { ...entries.schema, minItems: 1, maxItems: maxEntries };

/** Checks `workload.from`, which is at `path` in its document. It reads no file. */
export function readFrom(value: Json, path: string): FromEntry[] {
  entries.check(value, path);
  const list = value as JsonObject[];
  if (list.length === 0) throw badInput(`${path} is empty`);
  if (list.length > maxEntries) throw badInput(`${path} is past the limit of ${maxEntries} entries`);
  return list.map((entry) => {
    const { helm: options, ...rest } = withoutNulls(entry);
    return options ? { ...rest, helm: withoutNulls(options as JsonObject) } : rest;
  }) as unknown as FromEntry[];
}

function withoutNulls(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, member]) => member !== null));
}

/** Where a ManifestWork and a WorkSet have their list. */
const fromPaths: Record<string, string[] | undefined> = {
  ManifestWork: ["spec", "workload", "from"],
  WorkSet: ["spec", "template", "workload", "from"],
};

/** The `workload.from` of one of our documents, if it has one. */
export function fromOf({ value, place, file }: Document): PlacedFrom | undefined {
  const path = at(place, () => fromPaths[kindOf(value) ?? ""]);
  const written = path && valueAt(value, ...path);
  if (!path || written === undefined || written === null) return undefined;
  const base = file === undefined || isPipe(file) ? "." : dirname(file);
  return { entries: at(place, () => readFrom(written, path.join("."))), base, place };
}
