import { badInput } from "../base/errors.js";
import {
  canonicalJson,
  isObject,
  type Json,
  type JsonObject,
  kindOfValue,
  nestsDeeper,
  parseJson,
  textAt,
} from "../base/json.js";
import { quote } from "../base/suggest.js";
import { maskPrefix } from "../secrets/mask.js";
import { lastAppliedAnnotation, marks, optionAnnotations } from "../work/annotations.js";
import { type Hook, hookOf } from "../work/hooks.js";
import { limits, pastLimit } from "../work/limits.js";
import { withoutAllocatedAddresses } from "./exported-service-addresses.js";
import { optionsProblem } from "./option-annotations.js";

/** A validated manifest, with the fields that the checks across a whole work need. */
export interface Manifest {
  bytes: Uint8Array;
  group: string;
  kind: string;
  /** Empty where the manifest names none. */
  namespace: string;
  name: string;
  /** For a CRD of cluster scope, the `group/kind` that it defines. */
  definesClusterKind?: string;
  hook?: Hook;
  /** `name` is its `generateName`. */
  generated: boolean;
}

const serverFields = [
  "uid",
  "resourceVersion",
  "managedFields",
  "creationTimestamp",
  "generation",
  "selfLink",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
];
const dropped = {
  labels: [marks.managedLabel as string],
  annotations: [lastAppliedAnnotation, ...Object.values(marks)],
};

const utf8 = new TextDecoder("utf-8", { fatal: true });
// The CLI, the client and a rollout each normalise the same bytes again.
const known = new WeakMap<Uint8Array, Manifest>();

/** Checks a manifest that came as JSON bytes. Errors do not name the place; the caller knows it. */
export function manifestFromBytes(bytes: Uint8Array): Manifest {
  const manifest = known.get(bytes);
  if (manifest) return manifest;
  // The limit applies after indentation and server fields are dropped. This looser check only avoids parsing
  // what cannot fit.
  if (bytes.length > 2 * limits.objectBytes) throw badInput(pastLimit.objectBytes);
  let value: Json;
  try {
    const text = utf8.decode(bytes);
    if (nestsDeeper(text, limits.nesting)) throw new RangeError();
    value = parseJson(text);
  } catch (error) {
    // The parser's own message quotes the text.
    throw badInput(error instanceof RangeError ? pastLimit.nesting : "the manifest is not JSON in UTF-8");
  }
  return manifestFromValue(value);
}

/** As `manifestFromBytes`, for a parsed value, which is not changed. */
export function manifestFromValue(value: Json): Manifest {
  if (!isObject(value)) throw badInput(`a manifest must be an object, not ${kindOfValue(value)}`);
  const kind = segment(value.kind, "kind");
  const group = groupOf(value.apiVersion, kind);
  const metadata = isObject(value.metadata) ? { ...value.metadata } : {};
  const hook = hookOf(value);
  const generated = !metadata.name && Boolean(metadata.generateName);
  if (generated && !hook) {
    throw badInput(
      `${kind} has only metadata.generateName; a work needs metadata.name to find the object again, unless it is a hook`,
    );
  }
  const nameField = generated ? "generateName" : "name";
  const name = segment(metadata[nameField], `${kind}: metadata.${nameField}`);
  const title = `${kind} ${quote(name)}`;
  if (metadata.namespace === null || metadata.namespace === "") delete metadata.namespace;
  const namespace =
    metadata.namespace === undefined ? "" : segment(metadata.namespace, `${title}: metadata.namespace`);
  for (const field of serverFields) delete metadata[field];
  const labels = cleanMap(metadata, "labels", title);
  const misplaced = Object.values(optionAnnotations).find((key) => key in labels);
  if (misplaced) throw badInput(`${title}: ${misplaced} must be an annotation, not a label`);
  const problem = optionsProblem(cleanMap(metadata, "annotations", title));
  if (problem) throw badInput(`${title}: ${problem}`);

  const { status: _status, ...rest } = withoutAllocatedAddresses(value);
  const text = canonicalJson({ ...rest, metadata });
  if (nestsDeeper(text, limits.nesting)) throw badInput(`${title}: ${pastLimit.nesting}`);
  if (text.includes(`"${maskPrefix}`)) {
    throw badInput(`${title} holds hidden values in place of the real ones; export it with --show-secrets`);
  }
  const bytes = Buffer.from(text);
  if (bytes.length > limits.objectBytes) throw badInput(`${title}: ${pastLimit.objectBytes}`);
  const manifest: Manifest = { bytes, group, kind, namespace, name, hook, generated };
  if (kind === "CustomResourceDefinition" && textAt(value, "spec", "scope") === "Cluster") {
    manifest.definesClusterKind = `${textAt(value, "spec", "group")}/${textAt(value, "spec", "names", "kind")}`;
  }
  known.set(bytes, manifest);
  return manifest;
}

/**
 * Checks a value that becomes a segment of an API URL, where a character such as `/` could address another
 * object.
 */
function segment(value: Json | undefined, field: string): string {
  if (value === undefined || value === null || value === "") throw badInput(`${field} is missing`);
  if (typeof value !== "string")
    throw badInput(`${field} must be a string, not ${kindOfValue(value)}; put it in quotes`);
  if (value === "." || value === ".." || /[/%\p{Cc}\p{Cs}]/u.test(value) || value.length > 1024) {
    throw badInput(
      `${field} ${quote(value)} may not be "." or "..", hold "/", "%" or control characters, or pass 1,024 characters`,
    );
  }
  return value;
}

function groupOf(apiVersion: Json | undefined, kind: string): string {
  const field = `${kind}: apiVersion`;
  if (typeof apiVersion !== "string" || !apiVersion.includes("/")) {
    segment(apiVersion, field);
    return "";
  }
  const [group = "", version = "", ...more] = apiVersion.split("/");
  if (!group || !version || more.length > 0)
    throw badInput(`${field} ${quote(apiVersion)} must be like v1 or apps/v1`);
  segment(version, field);
  return segment(group, field);
}

/** Drops what a cluster or an agent added to the labels or annotations, and returns the rest. */
function cleanMap(
  metadata: JsonObject,
  field: "labels" | "annotations",
  title: string,
): Record<string, string | null> {
  const map = metadata[field] ?? {};
  if (!isObject(map))
    throw badInput(`${title}: metadata.${field} must be an object, not ${kindOfValue(map)}`);
  const entries = Object.entries(map).filter(([key]) => !dropped[field].includes(key));
  for (const [key, value] of entries) {
    if (typeof value === "string" || value === null) continue;
    throw badInput(
      `${title}: metadata.${field}[${quote(key)}] must be a string, not ${kindOfValue(value)}; put it in quotes`,
    );
  }
  const kept = Object.fromEntries(entries);
  if (entries.length > 0) metadata[field] = kept;
  else delete metadata[field];
  return kept as Record<string, string | null>;
}
