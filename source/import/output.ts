import { isObject, type Json, type JsonObject } from "../../shared/base/json.js";
import { dnsSubdomainProblem } from "../../shared/work/names.js";
import type { Field } from "./field.js";

type Members = Record<string, Json | undefined>;

/** Leaves out the members that say nothing: undefined, false, and what is empty. */
export function compact(members: Members): JsonObject {
  const says = (value: Json | undefined): boolean =>
    isObject(value) || Array.isArray(value) ? Object.keys(value).length > 0 : Boolean(value);
  return Object.fromEntries(Object.entries(members).filter(([, value]) => says(value))) as JsonObject;
}

export function documentOf(
  kind: "ManifestWork" | "WorkSet",
  metadata: Members,
  spec: JsonObject,
): JsonObject {
  return { apiVersion: "spokework.dev/v1", kind, metadata: compact(metadata), spec };
}

export function readName(metadata: Field): string {
  const field = metadata.get("name");
  const name = field.text();
  const fault = dnsSubdomainProblem(name);
  if (fault) throw field.invalid(fault);
  return name;
}

/** Keys that only the other tool acts on. They stay unused, and so are reported. */
const foreignKey = /(^|\.)(argoproj\.io|open-cluster-management\.io|spokework\.dev)\//;

/** The labels and annotations to carry over. */
export function readMarks(metadata: Field): { labels: JsonObject; annotations: JsonObject } {
  const read = (name: string): JsonObject =>
    Object.fromEntries(
      metadata
        .get(name)
        .entries()
        .filter(([key]) => !foreignKey.test(key) && key !== lastApplied)
        .map(([key, value]) => [key, value.text()]),
    );
  return { labels: read("labels"), annotations: read("annotations") };
}

export const lastApplied = "kubectl.kubernetes.io/last-applied-configuration";

/** Exports are full of defaults such as `jsonnet: {}`, which ask for nothing. */
function isBlank(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).every(isBlank)
    : !value && value !== 0;
}

/**
 * For the fields that decide what is deployed. If any is unused, the work would write something else than the
 * original does, so it gets a sync window that is always closed.
 */
export function holdUnlessTranslated(fields: Field[]): JsonObject {
  const unused = fields.flatMap((field) => field.unused()).filter(({ raw }) => !isBlank(raw));
  for (const field of unused)
    field.explain("the work is held by a deny window; make up for this field, then remove syncWindows");
  return unused.length > 0 ? { syncWindows: [{ kind: "deny", schedule: "0 * * * *", duration: "2h" }] } : {};
}

/** One WorkSet has the original's name. Several are numbered. */
export function numbered(name: string, index: number, count: number): string {
  return count > 1 ? `${name}-${index + 1}` : name;
}

/** A number of clusters, or a percentage of them. */
export function readAmount(field: Field): number | string | undefined {
  const value = field.take();
  if (value === undefined) return undefined;
  const match = typeof value === "object" ? null : /^(\d{1,9})(%?)$/.exec(String(value));
  if (!match) throw field.invalid("expected a whole number, or a percentage such as 25%");
  return match[2] && Number(match[1]) > 0 ? match[0] : Number(match[1]);
}
