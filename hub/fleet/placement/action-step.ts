import { isDeepStrictEqual } from "node:util";
import { create } from "@bufbuild/protobuf";
import { timestampMs } from "@bufbuild/protobuf/wkt";
import {
  PlacementSchema,
  type WorkSetRecord,
  type WorkSetRevision,
} from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { WorkRecord } from "../../../proto/gen/spokework/v1/store_pb.js";
import { extended } from "../../../shared/base/extended.js";
import { type ClusterEntry, clusterRevisionOf } from "../../index/entries.js";
import { goneForMs, reportStateOf } from "../../index/work-state.js";
import type { StepInput } from "../../works/step-input.js";
import { applyStep, deleteStep, pauseStep, teamStep } from "../../works/steps.js";
import { inputsDigest, isOutdated } from "../generations/cluster-inputs.js";
import { entryOf, revisionAt, rolloutOf } from "../generations/history.js";
import type { RenderedWork } from "../generations/render-cache.js";
import { isWithinTeam, type Snapshot } from "../generations/snapshot.js";
import { mayAdopt } from "../status/adoption.js";
import type { Action } from "./next-action.js";

/**
 * The revision to stamp an action with: that of the user's write that caused it. With the clock instead, a
 * hub whose store was rolled back would continue an old rollout, and overwrite the newer works that agents
 * have.
 */
function causeRevision({ record }: Snapshot, cluster: ClusterEntry, now: number): bigint {
  const registeredAt = cluster.record?.createdAt ? timestampMs(cluster.record.createdAt) : 0;
  // The agent may hold older writes whose records the hub has collected, so the stamp must be above those.
  const forgotten = 1000 * Math.max(registeredAt, now - goneForMs);
  return BigInt(Math.max(Number(record.sequence), Number(clusterRevisionOf(cluster)), forgotten));
}

/** The generation that first had this one's content. */
function originOf(record: WorkSetRecord, generation: number): number {
  const earlier = revisionAt(record, generation)?.generation?.rollbackOf;
  return earlier ? originOf(record, earlier) : generation;
}

/** A `rollback` to a generation that had halted goes forward, and must run the upgrade hooks that clusters missed. */
function goesBack(record: WorkSetRecord, held: number, revision: WorkSetRevision): boolean {
  const { generation, rollbackOf } = entryOf(revision);
  return rollbackOf > 0 && originOf(record, generation) < originOf(record, held);
}

/** After a restore, the cluster may have a newer generation than the work's record. */
function knowsHeldGeneration({ record, epoch }: Snapshot, cluster: ClusterEntry): boolean {
  const work = cluster.works.get(record.name);
  return work?.desired?.specStamp?.epoch === epoch && reportStateOf(work, epoch) !== "HubBehind";
}

/** The work's record after an action. An apply needs the content that its revision renders to. */
export function actionStep(
  snapshot: Snapshot,
  cluster: ClusterEntry,
  action: Action,
  input: StepInput,
  rendered?: RenderedWork,
): WorkRecord | undefined {
  const { record } = snapshot;
  const before = input.record;
  const last = before?.placement ?? create(PlacementSchema);
  const written = {
    ...last,
    workSetUid: record.uid,
    sequence: record.sequence,
    clusterRevision: clusterRevisionOf(cluster),
  };
  const pauseRevision = record.pauseStamp?.revision ?? 0n;
  const caused = extended(input, { causedAt: causeRevision(snapshot, cluster, input.now) });

  if (action.kind === "apply") {
    if (!rendered) return undefined;
    const { content, signature, capabilitiesDigest } = rendered;
    const { generation, author, source, variantsDigest } = entryOf(action.revision);
    const { labels, annotations, name: workSet, team } = record;
    // The spec of a rendered work has no source of its own.
    const applied = {
      content,
      labels,
      annotations,
      signature,
      workSet,
      team,
      goesBack: last.workSetUid === record.uid && goesBack(record, last.generation, action.revision),
      source: variantsDigest ? source : undefined,
    };
    const next = applyStep({ ...caused, author }, applied) ?? before;
    const { templateDigest } = action.revision;
    // If this apply cancels a deletion, the WorkSet's last pause or resume may still be pending.
    const reached = input.listed && before?.head?.tombstone ? last.pauseRevision : pauseRevision;
    const again =
      input.listed &&
      last.workSetUid === record.uid &&
      last.generation === generation &&
      !isOutdated(last, action.revision, cluster);
    const unreachable = cluster.presence?.replica ? 0n : BigInt(input.now);
    const disconnectedAt = again ? last.disconnectedAt : unreachable;
    const placement = {
      ...written,
      generation,
      templateDigest,
      pauseRevision: reached,
      failed: false,
      disconnectedAt,
      capabilitiesDigest,
      inputsDigest: inputsDigest(action.revision, cluster),
      round: again ? last.round : rolloutOf(record).round,
      adoptedRevision: mayAdopt(record, cluster, snapshot.epoch)
        ? (record.adoptableWorks[cluster.name] ?? 0n)
        : last.adoptedRevision,
    };
    return next && extended(next, { placement });
  }
  if (!before?.head) return undefined;
  if (action.kind === "team") return teamStep(caused, record.team);
  if (action.kind === "release") {
    const tombstone = before.head.tombstone && { ...before.head.tombstone, expired: false };
    return { ...before, head: { ...before.head, tombstone } };
  }
  if (action.kind === "delete") {
    const { by: author = input.author, skipHooks, signature } = record.tombstone ?? {};
    // A team deletes nothing on a cluster that it has lost. Whoever changes the cluster's labels may.
    const mayDelete =
      isWithinTeam(snapshot, cluster) || cluster.record?.removableWorks.includes(before.head.uid);
    const orphan = !mayDelete || record.tombstone?.orphan;
    return {
      ...(deleteStep({ ...caused, author }, { orphan, skipHooks, signature }) ?? before),
      // The tombstone's new stamp must not vouch for a generation that only a backup says the cluster has.
      placement: knowsHeldGeneration(snapshot, cluster) ? written : { ...written, generation: 0 },
    };
  }
  // A pause that a user set on this one work stays until a user lifts it.
  const foreign = before.head.pause && !isDeepStrictEqual(before.head.pause, last.pause);
  if (foreign) return { ...before, placement: { ...last, pauseRevision, pause: undefined } };
  const { pause } = record;
  const reason =
    pause && `with its WorkSet${pause.reason ? `: ${pause.reason}` : ""}`.slice(0, 1000).toWellFormed();
  const next = pauseStep({ ...input, author: pause?.by ?? input.author }, reason) ?? before;
  return { ...next, placement: { ...last, pauseRevision, pause: next.head?.pause } };
}
