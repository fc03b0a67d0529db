import { type JsonObject, listAt, textAt } from "../../shared/base/json.js";
import { splitApiVersion } from "../../shared/work/api-version.js";
import { type Address, collectionPath, describeObject, objectPath } from "../kube/address.js";
import { apiError, isAbsent } from "../kube/api-error.js";
import { type KubeResponse, succeeded } from "../kube/response.js";
import { listAll } from "../kube/watch.js";
import { type Dependents, dataKindsOwnedBy, isEphemeralClaim } from "../plan/prune/stored-data.js";
import type { ClusterAccess } from "./cluster-access.js";

export const metadataOnly = {
  accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
};

/** Reads the owner that a reference names. Null if it is gone, and the answer in `failure` if there is no telling. */
export async function readOwner(
  cluster: ClusterAccess,
  reference: JsonObject,
  namespace: string,
): Promise<{ owner?: JsonObject | null; failure?: KubeResponse }> {
  const { served, failure } = await cluster.discovery.find({
    ...splitApiVersion(textAt(reference, "apiVersion")),
    kind: textAt(reference, "kind"),
  });
  if (!served) return { failure };
  const target = {
    ...served,
    namespace: served.namespaced ? namespace : "",
    name: textAt(reference, "name"),
  };
  const response = await cluster.send({ method: "GET", path: objectPath(target) });
  if (!succeeded(response)) return isAbsent(response, target) ? { owner: null } : { failure: response };
  return {
    owner: textAt(response.body, "metadata", "uid") === textAt(reference, "uid") ? response.body : null,
  };
}

export function ownerReferences(object: JsonObject): JsonObject[] {
  return listAt(object, "metadata", "ownerReferences") as JsonObject[];
}

/** The data that the garbage collector would delete after this object, however many owners lie between. */
export async function dataDependents(
  cluster: ClusterAccess,
  address: Address,
  uid: string,
): Promise<Dependents> {
  const names: string[] = [];
  let failure: KubeResponse | undefined;
  const descends = new Map([[uid, true]]);

  async function isDependent(object: JsonObject, namespace: string): Promise<boolean> {
    for (const reference of ownerReferences(object)) {
      const id = textAt(reference, "uid");
      if (!descends.has(id)) {
        // Set first, so that a cycle of owners ends.
        descends.set(id, false);
        const found = await readOwner(cluster, reference, namespace);
        failure ??= found.failure;
        if (found.owner) descends.set(id, await isDependent(found.owner, namespace));
      }
      if (descends.get(id)) return true;
    }
    return false;
  }

  for (const kind of dataKindsOwnedBy(address)) {
    const { served, failure: unknown } = await cluster.discovery.find(kind);
    failure ??= unknown;
    // Only an object without a namespace can own another.
    if (!served || (address.namespace && !served.namespaced)) continue;
    const owned: JsonObject[] = [];
    const path = collectionPath({ ...served, namespace: address.namespace });
    const listed = await listAll(cluster.send, { path, headers: metadataOnly }, (object) => {
      const ephemeral = kind.kind === "PersistentVolumeClaim" && isEphemeralClaim(object);
      if (ownerReferences(object).length > 0 && !ephemeral) owned.push(object);
    });
    if (!succeeded(listed)) failure ??= listed;
    for (const object of owned) {
      const namespace = textAt(object, "metadata", "namespace");
      if (await isDependent(object, namespace))
        names.push(describeObject({ ...kind, namespace, name: textAt(object, "metadata", "name") }));
    }
  }
  return { names, error: failure && apiError(failure, address) };
}
