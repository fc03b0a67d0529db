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

/**
 * Throws if these labels and values would take objects out of a work, by changing an override or a
 * substituted name.
 */
export async function refuseObjectRemoval(
  { state, workSets, renderCache }: Fleet,
  next: ClusterInputs,
): Promise<void> {
  const cluster = state.index.clusters.get(next.name);
  if (!cluster) return;
  for (const record of workSets.values()) {
    const desired = ownedWork(cluster, record.name, state.store.epoch)?.desired;
    if (!desired?.placement || desired.deleting) continue;
    const held = revisionAt(record, desired.placement.generation);
    if (!held?.varies || !matchesSelector(newestOf(record).clusterSelector, next.labels)) continue;
    const { renderer } = await renderCache.load(entryOf(held));
    const present = inputsOf(cluster, record.name);
    if (renderer.keyOf({ ...present, ...next }) !== renderer.keyOf(present))
      await refuseLoss(state, record.name, desired.digest, renderer, { ...present, ...next });
  }
}

/** The same check, for clusters whose labels or values were changed before their variants were rendered. */
export async function refuseLossToVariants(
  state: HubState,
  record: WorkSetRecord,
  renderer: Renderer,
  clusters: readonly string[],
): Promise<void> {
  for (const cluster of clusters.flatMap((name) => state.index.clusters.get(name) ?? [])) {
    const desired = ownedWork(cluster, record.name, state.store.epoch)?.desired;
    const hasNewest = desired?.placement?.generation === entryOf(newestOf(record)).generation;
    if (hasNewest && !desired.deleting && !cluster.record?.allowsRemoval)
      await refuseLoss(state, record.name, desired.digest, renderer, inputsOf(cluster, record.name));
  }
}

async function refuseLoss(
  state: HubState,
  work: string,
  heldDigest: string,
  renderer: Renderer,
  cluster: RenderedCluster,
): Promise<void> {
  // If the template no longer renders, the cluster keeps its work as it is.
  const rendered = await renderer
    .render(cluster)
    .catch((error: unknown) => (hasCode(error, "InvalidArgument") ? undefined : Promise.reject(error)));
  if (!rendered) return;
  const staying = new Set(objectsOf(rendered).map(objectId));
  const lost = objectsOf(unpackBundle(await state.store.blobs.get(heldDigest)))
    .filter((object) => !staying.has(objectId(object)))
    .map(({ kind, name }) => `${kind} ${name}`);
  if (lost.length > 0)
    throw removalRefusal(
      `this would remove ${someOf(lost, "object")} of the work ${work} from ${cluster.name}`,
    );
}
