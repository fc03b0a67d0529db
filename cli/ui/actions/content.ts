import { type Client, objectName, type Work, type WorkSet, type WorkSpec } from "../../../client/index.js";
import type { Subject } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { WorkSetSpecSchema } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { decodeJson, type JsonObject, textAt } from "../../../shared/base/json.js";
import { clusterScopedKinds } from "../../../shared/validation/cluster-scoped-kinds.js";
import { type ObjectName, objectNameOf } from "../../../shared/work/object-name.js";
import { messageDocument, specDocument } from "../../../source/document/write.js";

export interface ListedObject extends ObjectName {
  manifest: JsonObject;
}

/** One generation of a work or a WorkSet. The hub has masked its Secret values. */
export interface Content {
  /** By `objectKey`. */
  objects: Map<string, ListedObject>;
  /** The rest of the spec. */
  options: JsonObject;
  /** Each cluster also gets objects that were rendered for it, and which are not among these. */
  rendered: boolean;
}

export function objectKey(object: ObjectName): string {
  return `${object.group} ${objectName(object)}`;
}

function objectsOf(spec: WorkSpec | undefined): Content["objects"] {
  const objects: Content["objects"] = new Map();
  for (const bytes of spec?.workload?.manifests ?? []) {
    const manifest = decodeJson(bytes) as JsonObject;
    const object = { ...objectNameOf(manifest, spec?.defaultNamespace ?? ""), manifest };
    if (clusterScopedKinds.has(`${object.group}/${object.kind}`)) object.namespace = "";
    object.name ||= textAt(manifest, "metadata", "generateName");
    // Hooks may share a name.
    let key = objectKey(object);
    while (objects.has(key)) key += "+";
    objects.set(key, object);
  }
  return objects;
}

export function workContent({ spec }: Work): Content {
  const options = spec ? specDocument({ ...spec, workload: undefined }) : {};
  return { objects: objectsOf(spec), options, rendered: false };
}

function workSetContent({ spec }: WorkSet): Content {
  const template = spec?.template && { ...spec.template, workload: undefined };
  const options = spec ? messageDocument(WorkSetSpecSchema, { ...spec, template }) : {};
  return { objects: objectsOf(spec?.template), options, rendered: spec?.rendered !== undefined };
}

/** It never asks for Secret values, so no role can bring one into the view. */
export async function readContent(
  client: Client,
  { cluster, name }: Subject,
  generation: number,
  signal: AbortSignal | undefined,
): Promise<Content> {
  const options = { generation, withSpec: true, signal };
  return cluster
    ? workContent(await client.get({ cluster, name }, options))
    : workSetContent(await client.workSets.get(name, options));
}
