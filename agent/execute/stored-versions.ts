import pLimit from "p-limit";
import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import { apiVersionOf } from "../../shared/work/api-version.js";
import { atVersion } from "../fields/managed-fields.js";
import { type Address, collectionPath, objectPath } from "../kube/address.js";
import { apiError, isAbsent, isStale } from "../kube/api-error.js";
import { type KubeResponse, succeeded } from "../kube/response.js";
import { listAll } from "../kube/watch.js";
import { teamRefusal } from "../model/team-refusal.js";
import {
  type Instances,
  lossyVersions,
  lostFieldError,
  pausedInstanceError,
  storageOf,
} from "../plan/apply/stored-versions.js";
import type { ClusterAccess } from "./cluster-access.js";
import { patchMetadata, sendPatch } from "./patch.js";
import { refusal, type StepResult, unsuccessful } from "./result.js";

/** API servers learn a new storage version from a watch, and nothing shows when the last one has. */
const storageSwitchMs = 3000;
const concurrentRewrites = 8;

/** The objects of the CRD's kind as read in one version, by UID. */
async function instancesAt(
  cluster: ClusterAccess,
  definition: JsonObject,
  version: string,
): Promise<Instances | ResourceError> {
  const kind: Address = {
    group: textAt(definition, "spec", "group"),
    version,
    kind: textAt(definition, "spec", "names", "kind"),
    resource: textAt(definition, "spec", "names", "plural"),
    namespace: "",
    name: "",
  };
  const instances: Instances = new Map();
  const response = await listAll(cluster.send, { path: collectionPath(kind) }, (object) => {
    const [uid, namespace, name] = ["uid", "namespace", "name"].map((key) => textAt(object, "metadata", key));
    instances.set(uid ?? "", { address: { ...kind, namespace: namespace ?? "", name: name ?? "" }, object });
  });
  return succeeded(response) ? instances : apiError(response, kind);
}

/** Stores every object of the CRD in its storage version. Returns the CRD, whose status then names only that one. */
export async function migrateStorage(
  cluster: ClusterAccess,
  crd: Address,
  definition: JsonObject,
  dropped: JsonObject[],
): Promise<KubeResponse | StepResult> {
  const { storage, readAs } = storageOf(definition);
  await sleep(storageSwitchMs);
  const instances = await instancesAt(cluster, definition, readAs);
  if (!(instances instanceof Map)) return refusal(instances);
  if ([...instances.values()].some(({ address }) => cluster.isOutsideTeam?.(address)))
    return refusal(teamRefusal("dropping a stored version would rewrite objects outside the team"));
  const paused = pausedInstanceError(instances, storage, cluster.isPaused);
  if (paused) return refusal(paused);
  for (const version of lossyVersions(definition, dropped)) {
    const originals = await instancesAt(cluster, definition, version);
    const error = originals instanceof Map ? lostFieldError(version, originals, instances) : originals;
    if (error) return refusal(error);
  }

  const failures = await pLimit(concurrentRewrites).map(instances.values(), async ({ address, object }) => {
    const isDropped = (apiVersion: string): boolean =>
      dropped.some(({ name }) => apiVersion.endsWith(`/${name}`));
    const managedFields = atVersion(object, apiVersionOf(address), isDropped);
    const response = await patchMetadata(cluster, address, object, managedFields ? { managedFields } : {});
    // An object that has changed since the list was stored anew by that change.
    const done = succeeded(response) || isStale(response) || isAbsent(response, address);
    return done ? undefined : unsuccessful(response, address, [object]);
  });
  return (
    failures.find(Boolean) ??
    sendPatch(cluster, `${objectPath(crd)}/status`, {
      metadata: { resourceVersion: textAt(definition, "metadata", "resourceVersion") },
      status: { storedVersions: [storage] },
    })
  );
}
