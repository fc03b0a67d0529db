import type { WorkSetRecord } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { hasCode } from "../../../shared/base/errors.js";
import { unpackBundle } from "../../../shared/work/bundle.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import type { RenderedCluster, Renderer } from "../../../shared/workset/render.js";
import type { ClusterInputs } from "../../../shared/workset/substitution.js";
import { inputsOf } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import type { Fleet } from "../controller/controller.js";
import { entryOf, newestOf, revisionAt } from "../generations/history.js";
import { objectId, objectsOf } from "../generations/object-ids.js";
import { ownedWork } from "../status/cluster-progress.js";
import { removalRefusal, someOf } from "./work-removal.js";

/** The objects that a WorkSet's work would lose on one cluster. */
export interface Loss {
  work: string;
  cluster: string;
  objects: string[];
}

export function itemsOf({ work, cluster, objects }: Loss): string[] {
  return objects.map((object) => `${object} of work/${work} on ${cluster}`);
}

export function refuseLosses([first]: readonly Loss[]): void {
  if (!first) return;
  const { work, cluster, objects } = first;
  throw removalRefusal(`this would remove ${someOf(objects, "object")} of the work ${work} from ${cluster}`);
}

/** What these labels and values would take out of works, by changing an override or a substituted name. */
export async function lossesToLabels(
  { state, workSets, renderCache }: Fleet,
  next: ClusterInputs,
): Promise<Loss[]> {
  const cluster = state.index.clusters.get(next.name);
  if (!cluster) return [];
  const losses: Loss[] = [];
  for (const record of workSets.values()) {
    const desired = ownedWork(cluster, record.name, state.store.epoch)?.desired;
    if (!desired?.placement || desired.deleting) continue;
    const held = revisionAt(record, desired.placement.generation);
    if (!held?.varies || !matchesSelector(newestOf(record).clusterSelector, next.labels)) continue;
    const { renderer } = await renderCache.load(entryOf(held));
    const present = inputsOf(cluster, record.name);
    if (renderer.keyOf({ ...present, ...next }) !== renderer.keyOf(present))
      losses.push(...(await lossOf(state, record.name, desired.digest, renderer, { ...present, ...next })));
  }
  return losses;
}

/** The same, for clusters whose labels or values were changed before their variants were rendered. */
export async function lossesToVariants(
  state: HubState,
  record: WorkSetRecord,
  renderer: Renderer,
  clusters: readonly string[],
): Promise<Loss[]> {
  const losses: Loss[] = [];
  for (const cluster of clusters.flatMap((name) => state.index.clusters.get(name) ?? [])) {
    const desired = ownedWork(cluster, record.name, state.store.epoch)?.desired;
    const hasNewest = desired?.placement?.generation === entryOf(newestOf(record)).generation;
    if (hasNewest && !desired.deleting && !cluster.record?.allowsRemoval)
      losses.push(
        ...(await lossOf(state, record.name, desired.digest, renderer, inputsOf(cluster, record.name))),
      );
  }
  return losses;
}

async function lossOf(
  state: HubState,
  work: string,
  heldDigest: string,
  renderer: Renderer,
  cluster: RenderedCluster,
): Promise<Loss[]> {
  // If the template no longer renders, the cluster keeps its work as it is.
  const rendered = await renderer
    .render(cluster)
    .catch((error: unknown) => (hasCode(error, "InvalidArgument") ? undefined : Promise.reject(error)));
  if (!rendered) return [];
  const staying = new Set(objectsOf(rendered).map(objectId));
  const lost = objectsOf(unpackBundle(await state.store.blobs.get(heldDigest)))
    .filter((object) => !staying.has(objectId(object)))
    .map(({ kind, name }) => `${kind} ${name}`);
  return lost.length > 0 ? [{ work, cluster: cluster.name, objects: lost }] : [];
}
