import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import {
  canonicalJson,
  decodeJson,
  encodeJson,
  isObject,
  type Json,
  type JsonObject,
  setMember,
  textAt,
  valueAt,
} from "../base/json.js";
import { lastAppliedAnnotation } from "../work/annotations.js";

/** Every mask starts like this, and a manifest that holds one is refused. */
export const maskPrefix = "(hidden by spokework";
export const hiddenValue = `${maskPrefix})`;

/**
 * The fields of a Secret that are shown. All others are masked, because `data` can be misspelt or a key can
 * lose its indentation.
 */
const openFields = ["apiVersion", "kind", "metadata", "type", "immutable"];
/** Annotations in which tools keep a copy of the whole object. */
const copyAnnotations = [
  lastAppliedAnnotation,
  "kapp.k14s.io/original",
  "objectset.rio.cattle.io/applied",
  "openshift.io/token-secret.value",
];

/**
 * Whether the object is a Secret, even with wrong case in its kind or a mistyped version. A Secret kind of
 * another API group is not.
 */
export function isSecret(object: Json | undefined): boolean {
  const kind = textAt(object, "kind");
  return (
    kind.length === 6 &&
    kind.toLowerCase() === "secret" &&
    !/^[^./]*\.[^/]*\//.test(textAt(object, "apiVersion"))
  );
}

/** A copy in which each Secret is replaced, also one that a custom resource carries. */
function mapSecrets(value: Json, replace: (secret: JsonObject, path: string) => JsonObject, path = ""): Json {
  if (Array.isArray(value)) return value.map((item, index) => mapSecrets(item, replace, `${path}/${index}`));
  if (!isObject(value)) return value;
  // Inside another object, a kind without metadata or values is only a reference to a Secret.
  const whole = path === "" || "metadata" in value || "data" in value || "stringData" in value;
  if (whole && isSecret(value)) return replace(value, path);
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [key, mapSecrets(member, replace, `${path}/${key}`)]),
  );
}

/** A copy of a Secret in which each confidential value is replaced. */
function mapValues(secret: JsonObject, replace: (value: Json, path: string) => Json): JsonObject {
  const copy = { ...secret };
  for (const [field, values] of Object.entries(secret)) {
    if (openFields.includes(field) || values === null) continue;
    const replaced = isObject(values)
      ? Object.fromEntries(
          Object.entries(values).map(([key, value]) => [key, replace(value, `${field}/${key}`)]),
        )
      : replace(values, field);
    setMember(copy, field, replaced);
  }
  for (const key of copyAnnotations) {
    const value = valueAt(secret, "metadata", "annotations", key);
    if (value === undefined) continue;
    const metadata = copy.metadata as JsonObject;
    copy.metadata = {
      ...metadata,
      annotations: { ...(metadata.annotations as JsonObject), [key]: replace(value, key) },
    };
  }
  return copy;
}

function maskValues(object: JsonObject, mask: (value: Json, path: string) => Json): JsonObject {
  return mapSecrets(object, (secret, at) =>
    mapValues(secret, (value, path) => mask(value, `${at}/${path}`)),
  ) as JsonObject;
}

/** Each confidential value in the object, by its path. */
export function secretValuesOf(object: JsonObject | undefined): Map<string, Json> {
  const values = new Map<string, Json>();
  if (object) {
    maskValues(object, (value, path) => {
      values.set(path, value);
      return value;
    });
  }
  return values;
}

/** A copy that keeps the keys of a Secret and none of its values. */
export function hideSecretValues(object: JsonObject): JsonObject {
  return maskValues(object, () => hiddenValue);
}

/** A quick test of a normalised manifest, which never misses a Secret. */
export function mayHoldSecret({ buffer, byteOffset, byteLength }: Uint8Array): boolean {
  return /"secret"/i.test(Buffer.from(buffer, byteOffset, byteLength).toString("latin1"));
}

/** A copy in which each value of a Secret is this text, in base64 under `data`. */
export function replaceSecretValues(object: JsonObject, text: string): JsonObject {
  const encoded = Buffer.from(text).toString("base64");
  return maskValues(object, (_value, path) => (/\/data\/[^/]*$/.test(path) ? encoded : text));
}

/** The manifests must be normalised. */
export function hideSpecSecrets(spec: WorkSpec): WorkSpec {
  if (!spec.workload) return spec;
  const manifests = spec.workload.manifests.map((bytes) => {
    if (!mayHoldSecret(bytes)) return bytes;
    return encodeJson(hideSecretValues(decodeJson(bytes) as JsonObject));
  });
  return { ...spec, workload: { ...spec.workload, manifests } };
}

/** Both sides of a diff, masked so that a line differs exactly where the value does. */
export function maskSecretPair(
  before: JsonObject | undefined,
  after: JsonObject | undefined,
): [JsonObject | undefined, JsonObject | undefined] {
  const mask = (
    object: JsonObject | undefined,
    other: JsonObject | undefined,
    side: string,
  ): JsonObject | undefined => {
    const others = secretValuesOf(other);
    return (
      object &&
      maskValues(object, (value, path) => {
        const counterpart = others.get(path);
        const changed = counterpart !== undefined && canonicalJson(counterpart) !== canonicalJson(value);
        return changed ? `${maskPrefix}, ${side} value)` : hiddenValue;
      })
    );
  };
  return [mask(before, after, "old"), mask(after, before, "new")];
}
