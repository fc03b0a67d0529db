import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { decodeJson, isObject, type Json, textAt } from "../../shared/base/json.js";
import { hideSecretValues, mayHoldSecret } from "../../shared/secrets/mask.js";
import { hookOf, neverRuns } from "../../shared/work/hooks.js";

/** Their fields are data or a schema. */
const kindsWithoutImages = ["ConfigMap", "CustomResourceDefinition"];
/** Maps with the user's own keys, where `image` names nothing that runs. */
const skippedFields = ["metadata", "status", "selector", "matchLabels", "nodeSelector"];
const imageFields = ["image", "imageName"];
const reference = /^\w[\w.:/@+-]{0,511}$/;

function collect(value: Json, found: Set<string>): void {
  if (Array.isArray(value)) for (const item of value) collect(item, found);
  if (!isObject(value)) return;
  for (const [field, member] of Object.entries(value)) {
    if (imageFields.includes(field)) {
      // An image volume has an object here.
      const image = (typeof member === "string" ? member : textAt(member, "reference")).trim();
      if (reference.test(image)) found.add(image);
    }
    if (!skippedFields.includes(field)) collect(member, found);
  }
}

/**
 * The images that a spec's manifests name, sorted. It looks for the field at any depth, so it finds the pod
 * templates of custom resources too.
 */
export function imagesOf(spec: WorkSpec): string[] {
  const found = new Set<string>();
  for (const manifest of spec.workload?.manifests ?? []) {
    // Manifests are canonical JSON, so a search of the bytes misses nothing and saves parsing most.
    if (!Buffer.from(manifest.buffer, manifest.byteOffset, manifest.length).includes('"image')) continue;
    const object = decodeJson(manifest);
    if (!isObject(object) || kindsWithoutImages.includes(textAt(object, "kind"))) continue;
    if (neverRuns(hookOf(object))) continue;
    // A viewer sees what is found here, and a Secret can have a key named image.
    collect(mayHoldSecret(manifest) ? hideSecretValues(object) : object, found);
  }
  return [...found].sort();
}
