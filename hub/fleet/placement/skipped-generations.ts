import type { WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { RenderedCluster } from "../../../shared/workset/render.js";
import type { ClusterEntry } from "../../index/entries.js";
import type { Blobs } from "../../store/blobs.js";
import type { Content } from "../../works/content.js";
import { entryOf } from "../generations/history.js";
import type { RenderCache } from "../generations/render-cache.js";
import type { Snapshot } from "../generations/snapshot.js";
import { placementOf } from "../status/cluster-progress.js";
import type { Action } from "./next-action.js";

/**
 * The generations that the cluster skips with this action, if one of them, or the one before or after, may
 * mark an object to keep.
 */
export function skippedRevisions(
  snapshot: Snapshot,
  cluster: ClusterEntry,
  action: Action,
): WorkSetRevision[] {
  const held = placementOf(snapshot, cluster)?.generation;
  if (!held || (action.kind !== "apply" && action.kind !== "delete")) return [];
  const last = action.kind === "apply" ? entryOf(action.revision).generation : Number.POSITIVE_INFINITY;
  const numbered = (from: number, to: number): WorkSetRevision[] =>
    snapshot.record.revisions.filter(
      (each) => entryOf(each).generation >= from && entryOf(each).generation <= to,
    );
  // An override can add a mark that the template lacks.
  const mayKeep = numbered(held, last).some(({ keepDigest, varies }) => keepDigest !== "" || varies);
  return mayKeep ? numbered(held + 1, last - 1) : [];
}

/** Renders the skipped generations for the cluster. Returns none if none of them keeps an object. */
export async function renderSkipped(
  renderCache: RenderCache,
  cluster: RenderedCluster,
  revisions: readonly WorkSetRevision[],
): Promise<Content[]> {
  const results = await Promise.all(revisions.map((each) => renderCache.rendered(entryOf(each), cluster)));
  const rendered = results.filter((content) => content !== undefined);
  return rendered.some(({ keepDigest }) => keepDigest !== "") ? rendered : [];
}

/** Runs `commit` with all these bundles in the store. */
export function keepingAll<Result>(
  blobs: Blobs,
  [first, ...rest]: readonly Content[],
  commit: () => Promise<Result>,
): Promise<Result> {
  return first ? blobs.keep(first.digest, first.bundle, () => keepingAll(blobs, rest, commit)) : commit();
}
