import { createHash } from "node:crypto";
import type { ApplySetInput, ApplySetRecord } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { type DocumentName, documentTitle } from "../../shared/work/document-ref.js";
import type { HubState } from "../index/hub-state.js";
import { isListed, lostWriteTime } from "../index/work-state.js";

/** Equal for two runs that would write the same. */
export function inputDigestOf({ revision, documents, prune }: ApplySetInput): string {
  const parts = documents.map(({ ref, fingerprint }) => [
    documentTitle(ref),
    fingerprint?.digest,
    fingerprint?.contextDigest,
  ]);
  return createHash("sha256")
    .update(JSON.stringify([revision, prune, parts]))
    .digest("hex");
}

/** What the run's revision is to the set's. Throws if the set has moved since the caller compared them. */
export function relationOf(
  record: ApplySetRecord,
  input: Pick<ApplySetInput, "revision" | "hasHistory" | "comparedWith" | "relation">,
): string {
  if (!record.hasHistory || record.revision === input.revision) return "descendant";
  // Files from outside the repository could be of any age.
  if (!input.hasHistory) return "unrelated";
  if (record.revision === input.comparedWith && input.relation) return input.relation;
  throw new SpokeworkError("Aborted", `another run has moved applyset ${record.name} to ${record.revision}`);
}

/** Whether an agent holds a version of the document's work that the store has lost. */
function hasLostWork({ index, store: { epoch } }: HubState, { kind, cluster, name }: DocumentName): boolean {
  const clusters = kind === "WorkSet" ? [...index.clusters.keys()] : [cluster];
  return clusters.some((each) => {
    const work = index.work(each, name);
    return work && isListed(work, epoch) && lostWriteTime(work, epoch) > 0;
  });
}

/**
 * Whether the store was restored or wiped since the set's last run. The hub then knows neither the set's revision nor
 * its holds and rollbacks, so a run could undo any of them. A wipe leaves no record, and takes other evidence.
 */
export function isStoreLost(state: HubState, record: ApplySetRecord, input: ApplySetInput): boolean {
  if (record.epoch) return record.epoch !== state.store.epoch;
  return input.ranBefore || input.documents.some(({ ref }) => ref && hasLostWork(state, ref));
}
