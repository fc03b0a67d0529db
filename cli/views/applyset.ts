import { toJson } from "@bufbuild/protobuf";
import { age } from "../../client/words/age.js";
import {
  type ApplySet,
  ApplySetSchema,
  type Hold,
  type Removal,
} from "../../proto/gen/spokework/v1/apply_set_pb.js";
import type { MemberOf } from "../../proto/gen/spokework/v1/membership_pb.js";
import type { JsonObject } from "../../shared/base/json.js";
import { nameSome } from "../../shared/base/name-some.js";
import { documentTitle } from "../../shared/work/document-ref.js";
import { shortHash } from "../output/cells.js";
import type { View } from "../output/listing.js";
import type { Cell } from "../output/table.js";

const pinnedTexts = new Map([
  ["RolledBack", "was rolled back, which holds until its document changes"],
  ["TakenOver", "was taken over by a direct apply, which holds until its document changes"],
  ["Expired", "was removed by its TTL, and runs again when its document changes"],
]);

/** Follows the member's title. Undefined for a member that the set applies as usual. */
export function pinnedText(state: string | undefined): string | undefined {
  return pinnedTexts.get(state ?? "");
}

export const pausedText =
  "is paused, which holds until it is resumed: a changed document is stored, and waits";

/** For the `describe` of a work, a WorkSet or a cluster. */
export function memberText(member: MemberOf | undefined, paused: boolean): string | undefined {
  const notes = [pinnedText(member?.pinned), paused && pausedText].filter(Boolean);
  return member && [member.applySet, ...notes.map((note) => `it ${note}`)].join("; ");
}

export function unrelatedText({ revision, storeLost }: Pick<Hold, "revision" | "storeLost">): string {
  return storeLost
    ? `all of ${shortHash(revision)}, which may undo a later commit or a rollback that the hub's store has lost`
    : `all of ${shortHash(revision)}, which does not descend from the set's revision`;
}

export function removalText({ document, cause, items, itemCount, heldBecause }: Removal): string {
  const removed = nameSome(items, items.length, itemCount);
  const title = documentTitle(document);
  const what = cause === "Pruned" ? `prune ${title}` : `apply ${title}, and remove ${removed}`;
  return heldBecause ? `${what} (${heldBecause})` : what;
}

export function stateCell({
  lastError,
  held,
  restored,
  unfinishedRevision,
  overriddenCount,
}: ApplySet): Cell {
  if (lastError) return { text: "Failed", tone: "red" };
  if (held) return { text: held.approvedBy ? "Approved" : "Held", tone: "yellow" };
  if (restored) return { text: "Restored", tone: "yellow" };
  if (unfinishedRevision) return { text: "Unfinished", tone: "yellow" };
  return overriddenCount > 0 ? { text: "Overridden", tone: "yellow" } : { text: "Applied", tone: "green" };
}

function heldCell({ held }: ApplySet): string {
  return held?.unrelated ? "revision" : String(held?.removals.length ?? 0);
}

export const applySetView: View<ApplySet> = {
  header: (wide) => [
    "NAME",
    "STATE",
    "REVISION",
    "APPLIED",
    "MEMBERS",
    "HELD",
    "ERROR",
    ...(wide ? ["SOURCE"] : []),
  ],
  rows(applySet, wide) {
    const { name, revision, appliedAt, memberCount, lastError, uri } = applySet;
    const error = lastError?.message ?? "-";
    return [
      [
        ...[name, stateCell(applySet), shortHash(revision), appliedAt ? `${age(appliedAt)} ago` : "-"],
        ...[
          String(memberCount),
          heldCell(applySet),
          wide || error.length <= 80 ? error : `${error.slice(0, 79)}…`,
        ],
        ...(wide ? [uri || "-"] : []),
      ],
    ];
  },
  document(applySet) {
    const { name: _name, createdAt, ...status } = toJson(ApplySetSchema, applySet) as JsonObject;
    const metadata = { name: applySet.name, creationTimestamp: createdAt ?? null };
    return { apiVersion: "spokework.dev/v1", kind: "ApplySet", metadata, status };
  },
  name: ({ name }) => `applyset/${name}`,
  title: ({ name }) => `applyset ${name}`,
};
