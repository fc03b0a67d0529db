import { createHash } from "node:crypto";
import type { ApplySetInput, ApplySetRecord } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { documentTitle } from "../../shared/work/document-ref.js";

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
