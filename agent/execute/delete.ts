import pLimit from "p-limit";
import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import { nameSome } from "../../shared/base/name-some.js";
import { resourceError } from "../../shared/work/resource-error.js";
import {
  type Address,
  collectionPath,
  contains,
  describeObject,
  isDefinition,
  isNamespace,
  objectPath,
} from "../kube/address.js";
import { apiError } from "../kube/api-error.js";
import type { ServedKind } from "../kube/discovery.js";
import { type KubeResponse, succeeded } from "../kube/response.js";
import { listAll } from "../kube/watch.js";
import { wholeObject } from "../live/live-object.js";
import { type Contained, inTheWay } from "../plan/prune/foreign-objects.js";
import { checkDependents, checkOwnData, type DataCheck } from "../plan/prune/stored-data.js";
import type { DeleteStep } from "../plan/steps.js";
import type { ClusterAccess } from "./cluster-access.js";
import { dataDependents, metadataOnly, ownerReferences, readOwner } from "./dependents.js";
import { refusal, type StepResult, unsuccessful } from "./result.js";

const maxNamed = 10;

function blocked(message: string, foreignObjects: string[] = []): ResourceError {
  return resourceError(message, { case: "deleteBlocked", value: { foreignObjects } });
}

function unknowable(response: KubeResponse | undefined, address: Address): ResourceError {
  const cause = response ? apiError(response, address).message : "its kind is not served";
  return blocked(`it is kept, because what it holds cannot be established: ${cause}`);
}

async function kindsWithin(
  cluster: ClusterAccess,
  { item: { address }, live }: DeleteStep,
): Promise<ServedKind[] | ResourceError> {
  if (isNamespace(address)) {
    const { served, failure } = await cluster.discovery.findAll();
    return (
      served?.filter((kind) => kind.namespaced && kind.deletable && kind.kind !== "Event") ??
      unknowable(failure, address)
    );
  }
  const definition = wholeObject(live);
  const kind = {
    group: textAt(definition, "spec", "group"),
    version: "",
    kind: textAt(definition, "status", "acceptedNames", "kind"),
  };
  // A CRD whose names were never accepted has never had an instance.
  if (!kind.kind || textAt(definition, "status", "acceptedNames", "plural") === "") return [];
  const { served, failure } = await cluster.discovery.findAnyVersion(kind);
  return served ? [served] : unknowable(failure, address);
}

/** The owners outside the list that are gone. One that cannot be checked is taken to exist. */
async function goneOwners(
  cluster: ClusterAccess,
  contents: Contained[],
  container: string,
): Promise<Set<string>> {
  const gone = new Set([container]);
  const checked = new Set([container, ...contents.map(({ object }) => textAt(object, "metadata", "uid"))]);
  for (const { object, address } of contents) {
    for (const owner of ownerReferences(object)) {
      const uid = textAt(owner, "uid");
      if (checked.has(uid) || checked.size > contents.length + 500) continue;
      checked.add(uid);
      if ((await readOwner(cluster, owner, address.namespace)).owner === null) gone.add(uid);
    }
  }
  return gone;
}

/** Why a Namespace or CRD must stay, if it must. */
async function checkContents(cluster: ClusterAccess, step: DeleteStep): Promise<ResourceError | undefined> {
  const { live } = step;
  const { address } = step.item;
  if (!isNamespace(address) && !isDefinition(address)) return undefined;
  const kinds = await kindsWithin(cluster, step);
  if (!Array.isArray(kinds)) return kinds;
  const contents: Contained[] = [];
  const deleted: string[] = [];
  const lists = await pLimit(4).map(kinds, (kind) => {
    const path = collectionPath({ ...kind, namespace: isNamespace(address) ? address.name : "" });
    return listAll(cluster.send, { path, headers: metadataOnly }, (object: JsonObject) => {
      const at = {
        ...kind,
        namespace: textAt(object, "metadata", "namespace"),
        name: textAt(object, "metadata", "name"),
      };
      if (cluster.isDeleted?.(at)) deleted.push(textAt(object, "metadata", "uid"));
      else if (contains(address, at))
        contents.push({
          address: at,
          object,
          protectedByWork: cluster.isProtected(at) || cluster.isOutsideTeam?.(at) === true,
        });
    });
  });
  const failed = lists.find((response) => !succeeded(response));
  if (failed) return unknowable(failed, address);
  const gone = new Set([...(await goneOwners(cluster, contents, live.uid)), ...deleted]);
  const titles = inTheWay(contents, gone, step.cascadeForeign).map(({ address: at }) =>
    cluster.isOutsideTeam?.(at) ? "objects outside the team" : describeObject(at),
  );
  const names = [...new Set(titles)].sort();
  if (names.length === 0) return undefined;
  return blocked(`it is kept, because it holds ${nameSome(names)}`, names.slice(0, maxNamed));
}

/** It lists as the agent, since an executor needs no right to list what its objects own. */
async function checkData(cluster: ClusterAccess, { item, live }: DeleteStep): Promise<DataCheck> {
  const asAgent = { ...cluster, send: cluster.readAsAgent };
  const own = checkOwnData(item, live);
  return own ?? checkDependents(item, live, await dataDependents(asAgent, item.address, live.uid));
}

/** Deletes this very version of this very object, after reading what would go with it. A dry run only reads. */
export async function deleteObject(cluster: ClusterAccess, step: DeleteStep): Promise<StepResult> {
  const { live } = step;
  const { address } = step.item;
  const data = step.protectData ? await checkData(cluster, step) : { orphanDependents: false };
  if ("error" in data) return refusal(data.error);
  const error = await checkContents(cluster, step);
  if (error) return refusal(error);
  if (cluster.dryRun) return { is: "seen", response: null };
  // Named, because a Job's default would leave its pods behind.
  const body = {
    propagationPolicy: data.orphanDependents ? "Orphan" : "Background",
    preconditions: { uid: live.uid, resourceVersion: live.resourceVersion },
  };
  const response = await cluster.send({ method: "DELETE", path: objectPath(address), body });
  if (!succeeded(response)) return unsuccessful(response, address, [wholeObject(live)]);
  // Some kinds answer with the object even when it is gone.
  const gone = response.body.kind === "Status" && response.body.apiVersion === "v1";
  return { is: "seen", response: gone ? null : undefined };
}
