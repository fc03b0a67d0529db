import type { ClusterSpec } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { at, badInput } from "../base/errors.js";
import { canonicalJson, type Json, type JsonObject, parseJson } from "../base/json.js";
import { quote } from "../base/suggest.js";
import { parseUntrusted } from "./template.js";

/** A cluster's values as messages hold them: strings as they are, and all others as JSON. */
export type EncodedValues = Pick<ClusterSpec, "values" | "jsonValues">;

const decoded = new WeakMap<EncodedValues, JsonObject>();

export function decodeValues(encoded: EncodedValues | undefined): JsonObject {
  const others = Object.entries(encoded?.jsonValues ?? {});
  if (!encoded || others.length === 0) return encoded?.values ?? {};
  const values = decoded.get(encoded) ?? {
    ...encoded.values,
    ...Object.fromEntries(others.map(([key, text]) => [key, parseJson(text)])),
  };
  decoded.set(encoded, values);
  return values;
}

export function encodeValues(values: Readonly<Record<string, Json>>): EncodedValues {
  const encoded: EncodedValues = { values: {}, jsonValues: {} };
  for (const [key, value] of Object.entries(values)) {
    // protobuf-es holds a map as a plain object, which would lose this key.
    if (key === "__proto__") throw badInput("spec.values may not have the key __proto__");
    if (typeof value === "string") encoded.values[key] = value.toWellFormed();
    else encoded.jsonValues[key] = canonicalJson(value);
  }
  return encoded;
}

/** Checks a caller's values, and returns the one form in which equal values are equal messages. */
export function normalizeValues(encoded: EncodedValues | undefined): EncodedValues {
  const others = Object.entries(encoded?.jsonValues ?? {}).map(([key, text]) =>
    at(`spec.jsonValues[${quote(key)}]`, () => {
      if (Object.hasOwn(encoded?.values ?? {}, key)) throw badInput("spec.values has this key too");
      return [key, parseUntrusted(Buffer.from(text))];
    }),
  );
  return encodeValues({ ...encoded?.values, ...Object.fromEntries(others) });
}
