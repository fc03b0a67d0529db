import type { ObjectChange, Preview } from "../../proto/gen/spokework/v1/status_pb.js";
import {
  canonicalJson,
  decodeJson,
  type Json,
  type JsonObject,
  setMember,
  textAt,
  valueAt,
} from "../../shared/base/json.js";
import { isSecret } from "../../shared/secrets/mask.js";
import type { FieldPath } from "../../source/render/generated-fields.js";

/** A rendered object in which the chart drew these fields at random. */
export interface GeneratedObject {
  manifest: Uint8Array;
  fields: FieldPath[];
}

function isSame(a: Json | undefined, b: Json | undefined): boolean {
  return canonicalJson(a ?? null) === canonicalJson(b ?? null);
}

function markChange(change: ObjectChange, rendered: Json, fields: FieldPath[]): ObjectChange {
  const before = change.before.length > 0 ? decodeJson(change.before) : undefined;
  const after = decodeJson(change.after);
  const secret = isSecret(rendered);
  const changing = fields.flatMap((written) => {
    // The API server keeps a Secret's stringData under data.
    const path = secret && valueAt(after, ...written) === undefined ? ["data", ...written.slice(1)] : written;
    const value = valueAt(after, ...path);
    if (value === undefined || isSame(value, valueAt(before, ...path))) return [];
    // A list on the cluster may have other items, so that the path leads to another field. A Secret's is masked.
    if (path.length > 0 && (secret || isSame(value, valueAt(rendered, ...written))))
      setMember(valueAt(after, ...path.slice(0, -1)) as JsonObject, String(path.at(-1)), "(generated)");
    return path.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
  });
  if (changing.length === 0) return change;
  const note = [change.note, `generated anew by the chart: ${changing.join(", ")}`]
    .filter(Boolean)
    .join("; ");
  return { ...change, note, after: Buffer.from(canonicalJson(after)) };
}

/** Replaces the values that `apply` will draw again with a mark, which also makes clusters' diffs alike. */
export function markGenerated(preview: Preview, generated: readonly GeneratedObject[] = []): Preview {
  const objects = generated.map(({ manifest, fields }) => ({ rendered: decodeJson(manifest), fields }));
  const changes = preview.changes.map((change) => {
    const { kind, name, namespace } = change.resourceMeta ?? {};
    const found = objects.find(
      ({ rendered }) =>
        textAt(rendered, "kind") === kind &&
        textAt(rendered, "metadata", "name") === name &&
        (!namespace || ["", namespace].includes(textAt(rendered, "metadata", "namespace"))),
    );
    return found && change.after.length > 0 ? markChange(change, found.rendered, found.fields) : change;
  });
  return { ...preview, changes };
}
