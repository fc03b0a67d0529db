import type { JsonObject } from "../../shared/base/json.js";
import { marks, optionAnnotations } from "../../shared/work/annotations.js";
import { apiVersionOf } from "../../shared/work/api-version.js";
import { orphanedFrom } from "../fields/adoption.js";
import { transferFields, withoutManager } from "../fields/managed-fields.js";
import { succeeded } from "../kube/response.js";
import { fieldsDigest, wholeObject } from "../live/live-object.js";
import type { ReleaseStep } from "../plan/steps.js";
import type { ClusterAccess } from "./cluster-access.js";
import { patchMetadata } from "./patch.js";
import { type StepResult, unsuccessful } from "./result.js";

/** Takes the work's manager and marks off an object. It changes none of the values, as an empty apply would. */
export async function release(
  cluster: ClusterAccess,
  { item: { address, entry }, live, shared, heir, markKept }: ReleaseStep,
): Promise<StepResult> {
  const { manager = "", owned = false } = entry ?? {};
  const object = wholeObject(live);
  const metadata: JsonObject = {};
  if (fieldsDigest(live, manager)) {
    const handedOver =
      heir && transferFields(object, (from) => from === manager, heir, apiVersionOf(address));
    metadata.managedFields =
      handedOver || (shared || !owned ? withoutManager : orphanedFrom)(object, manager);
  }
  if (!shared) {
    metadata.labels = { [marks.managedLabel]: null };
    metadata.annotations = { [marks.trackingId]: null, [marks.nonce]: null, [marks.appliedOnce]: null };
  }
  if (markKept)
    metadata.annotations = { ...(metadata.annotations as JsonObject), [optionAnnotations.prune]: "false" };
  if (cluster.dryRun || Object.keys(metadata).length === 0) return { is: "released" };
  const response = await patchMetadata(cluster, address, object, metadata);
  return succeeded(response) ? { is: "released", response } : unsuccessful(response, address, [object]);
}
