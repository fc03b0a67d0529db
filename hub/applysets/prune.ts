import { create } from "@bufbuild/protobuf";
import pLimit from "p-limit";
import { DeleteWorkSetRequestSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { Signature } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Membership } from "../../proto/gen/spokework/v1/membership_pb.js";
import type { DocumentName } from "../../shared/work/document-ref.js";
import { deleteSetStep } from "../fleet/commands/delete-pause-promote.js";
import type { CallContext } from "../model/call-context.js";
import { deleteStep } from "../works/steps.js";
import { writeWork } from "../works/write.js";
import { type ApplySets, requireRun } from "./apply-sets.js";
import { findMember, isWithinTeam } from "./members.js";

export interface Run {
  name: string;
  run: bigint;
  context: CallContext;
}

interface Prune {
  document: DocumentName;
  signature?: Signature;
}

/** Deletes the work or WorkSet, unless it has left the set since the plan. Returns whether it did. */
function pruneMember(
  applySets: ApplySets,
  { name: applySet, run, context }: Run,
  prune: Prune,
): Promise<boolean> {
  const { fleet, audit } = applySets;
  const { document, signature } = prune;
  const { kind, cluster, name } = document;
  const { caller, peer } = context;
  const author = caller.name;
  const action = kind === "WorkSet" ? "DeleteWorkSet" : "DeleteWork";
  const entry = {
    author,
    credential: caller.claims?.id,
    peer,
    action,
    cluster,
    name,
    detail: `pruned applyset=${applySet}`,
  };

  async function write(begin: (change: typeof entry) => void): Promise<boolean> {
    let pruned = false;
    function step<Stored extends { membership?: Membership }>(
      deleted: () => Stored | undefined,
    ): Stored | undefined {
      const { change, team } = requireRun(applySets, applySet, run);
      const member = findMember(fleet, document);
      const isOurs =
        member?.membership.applySet === applySet && !member.deleted && !member.membership.takenOver;
      const next = isOurs && isWithinTeam(fleet, team, document) ? deleted() : undefined;
      pruned = next !== undefined;
      if (!next || !member) return undefined;
      begin(entry);
      return { ...next, membership: { ...member.membership, run, change, pruned: true } };
    }
    if (kind === "WorkSet") {
      const request = create(DeleteWorkSetRequestSchema, { name, signature });
      const writer = { author, epoch: fleet.state.store.epoch, now: Date.now() };
      await fleet.workSets.update(name, (record) =>
        step(() => record && deleteSetStep(record, request, writer)),
      );
    } else
      await writeWork(fleet.state, { cluster, name, author }, (input) =>
        step(() => deleteStep(input, { signature })),
      );
    return pruned;
  }
  return audit.track(write, (pruned) => (pruned ? entry : undefined));
}

/** Returns the members that it deleted. */
export async function pruneMembers(
  applySets: ApplySets,
  run: Run,
  prunes: readonly Prune[],
): Promise<DocumentName[]> {
  const done = await pLimit(32).map(prunes, (prune) => pruneMember(applySets, run, prune));
  return prunes.filter((_prune, index) => done[index]).map(({ document }) => document);
}
