import { ClusterSpecSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { RolloutSchema, RolloutStageSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { isObject, type Json, type JsonObject } from "../../shared/base/json.js";
import { decodeValues, type EncodedValues, encodeValues } from "../../shared/workset/cluster-values.js";

/** A field of a document that takes values of two types, and so is two fields in its message. */
export interface SplitField {
  name: string;
  /** The message's second field, which a document does not have. */
  second: string;
  /** The JSON Schema of what the document's field takes. */
  schema: JsonObject;
  /** The message's fields for the document's value. */
  split(value: Json, path: string): JsonObject;
  /** The document's value, where the second field is set. */
  join(first: Json | undefined, second: Json): Json;
}

function numberOrPercentage(name: string, least: number): SplitField {
  const second = `${name}Percent`;
  return {
    name,
    second,
    schema: {
      type: ["integer", "string"],
      minimum: 0,
      maximum: 2 ** 32 - 1,
      pattern: "^(100|[1-9]?[0-9])%$",
    },
    split(value, path) {
      if (typeof value !== "string" || !value.endsWith("%")) return { [name]: value };
      const percent = /^\d{1,3}%$/.test(value) ? Number.parseInt(value, 10) : -1;
      if (percent < least || percent > 100)
        throw badInput(`${path} must be a whole number, or a percentage from ${least}% to 100%`);
      return { [second]: percent };
    },
    join: (_first, percent) => `${percent}%`,
  };
}

const values: SplitField = {
  name: "values",
  second: "jsonValues",
  schema: { type: "object" },
  split(value) {
    if (!isObject(value)) return { values: value };
    // A key that is written without a value has always been the empty string.
    return {
      ...encodeValues(Object.fromEntries(Object.entries(value).map(([key, item]) => [key, item ?? ""]))),
    };
  },
  join: (strings = {}, others) => decodeValues({ values: strings, jsonValues: others } as EncodedValues),
};

// 0% would read as "no limit", which is the opposite.
const maxConcurrent = numberOrPercentage("maxConcurrent", 1);

const splitFields: Record<string, SplitField[] | undefined> = {
  [ClusterSpecSchema.typeName]: [values],
  [RolloutSchema.typeName]: [maxConcurrent, numberOrPercentage("maxFailures", 0)],
  [RolloutStageSchema.typeName]: [maxConcurrent],
};

export function splitFieldsOf({ typeName }: { typeName: string }): SplitField[] {
  return splitFields[typeName] ?? [];
}
