import { create } from "@bufbuild/protobuf";
import { timestampFromMs, timestampMs } from "@bufbuild/protobuf/wkt";
import {
  type RolloutState,
  RolloutStateSchema,
  type WorkSetRecord,
  type WorkSetRevision,
} from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Source } from "../../../proto/gen/spokework/v1/spec_pb.js";
import { type Generation, GenerationSchema } from "../../../proto/gen/spokework/v1/work_pb.js";
import type { Writer } from "../../model/next-stamp.js";
import { withSource } from "../../works/source.js";
import { startRollout } from "../rollout/decide.js";

const keptGenerations = 10;
/** A generation that changes which objects are kept stays this long, while a cluster may still skip it. */
const maxGenerations = 100;

export function entryOf(revision: WorkSetRevision): Generation {
  return revision.generation ?? create(GenerationSchema);
}

/**
 * The generation may overwrite what agents hold and the store has lost, if that was written up to this time.
 */
export function replacesUntil(revision: WorkSetRevision): number {
  const { createdAt } = entryOf(revision);
  return Math.max(createdAt ? timestampMs(createdAt) : 0, Number(revision.replacesUntil));
}

export function newestOf(record: WorkSetRecord): WorkSetRevision {
  const newest = record.revisions.at(-1);
  if (!newest) throw new Error(`workset ${record.name} has no generation`);
  return newest;
}

export function revisionAt(record: WorkSetRecord, generation: number): WorkSetRevision | undefined {
  return record.revisions.find((revision) => revision.generation?.generation === generation);
}

/** The generation that halted, if the newest is the hub's automatic rollback of it. */
export function rolledBackRevision({ revisions }: WorkSetRecord): WorkSetRevision | undefined {
  return revisions.at(-1)?.rollbackCause ? revisions.at(-2) : undefined;
}

export function rolloutOf(record: WorkSetRecord): RolloutState {
  return record.rollout ?? create(RolloutStateSchema);
}

export function nextSequence({ sequence }: WorkSetRecord, now: number): bigint {
  const clock = BigInt(now) * 1000n;
  return clock > sequence ? clock : sequence + 1n;
}

function outcomeOf({
  phase,
  message,
  failures,
}: RolloutState): Pick<Generation, "outcome" | "haltCause" | "failures"> {
  return { outcome: phase, haltCause: message, failures };
}

/** Oldest first. The newest generation's outcome is stored only when the next one replaces it. */
export function generationsOf(record: WorkSetRecord): Generation[] {
  const outcome = outcomeOf(rolloutOf(record));
  return record.revisions.map((each) =>
    each === newestOf(record) ? { ...entryOf(each), ...outcome } : entryOf(each),
  );
}

/** Makes the revision the newest generation, and starts its rollout. */
export function withRevision(
  record: WorkSetRecord,
  revision: WorkSetRevision,
  writer: Writer,
): WorkSetRecord {
  const { author, epoch, now } = writer;
  const ended = outcomeOf(rolloutOf(record));
  if (ended.outcome !== "Complete" && ended.outcome !== "Halted") ended.outcome = "Superseded";
  const last = record.revisions.at(-1);
  const generation = (last?.generation?.generation ?? 0) + 1;
  const all = [
    ...record.revisions.map((each) =>
      each === last ? { ...each, generation: { ...entryOf(each), ...ended } } : each,
    ),
    {
      ...revision,
      changesKeeps: revision.keepDigest !== (last?.keepDigest ?? ""),
      generation: {
        ...entryOf(revision),
        generation,
        author,
        createdAt: timestampFromMs(now),
        outcome: "",
        haltCause: "",
        failures: [],
      },
    },
  ];
  // What was stable in a backup, or before a delete, may be older than what the clusters have had.
  const stableGeneration = record.epoch === epoch && !record.tombstone ? record.stableGeneration : 0;
  return {
    ...record,
    epoch,
    sequence: nextSequence(record, now),
    revisions: all.filter((each) => {
      const own = entryOf(each).generation;
      const skippable = each.changesKeeps && own > stableGeneration;
      return own === stableGeneration || own > generation - (skippable ? maxGenerations : keptGenerations);
    }),
    stableGeneration,
    rollout: startRollout(now),
    tombstone: undefined,
  };
}

/** Sets the revision's source. Returns the same record if nothing changes. */
export function withRevisionSource(
  record: WorkSetRecord,
  revision: WorkSetRevision,
  source: Source | undefined,
): WorkSetRecord {
  const generation = withSource(entryOf(revision), source);
  if (generation === revision.generation) return record;
  return {
    ...record,
    revisions: record.revisions.map((each) => (each === revision ? { ...each, generation } : each)),
  };
}

/** `cause` is empty for a rollback that someone asked for. */
export function withRollback(
  record: WorkSetRecord,
  to: WorkSetRevision,
  cause: string,
  writer: Writer,
): WorkSetRecord {
  const generation = { ...entryOf(to), rollbackOf: entryOf(to).generation };
  return withRevision(record, { ...to, generation, expedited: to.proven, rollbackCause: cause }, writer);
}

/** Stores the rollout's new state. Completion makes the generation stable, and a halt may roll back. */
export function withRollout(record: WorkSetRecord, rollout: RolloutState, writer: Writer): WorkSetRecord {
  const next = { ...record, rollout };
  if (rollout.phase === rolloutOf(record).phase) return next;
  const newest = newestOf(record);
  if (rollout.phase === "Complete") {
    const revisions = [...record.revisions.slice(0, -1), { ...newest, proven: true }];
    return { ...next, revisions, stableGeneration: entryOf(newest).generation };
  }
  const stable = revisionAt(record, record.stableGeneration);
  // In a later round, a cluster's labels or values are at fault, which no rollback undoes.
  const back = rollout.phase === "Halted" && rollout.round === 0 && newest.rollout?.autoRollback && stable;
  if (!back) return next;
  const cause = `generation ${entryOf(newest).generation} halted: ${rollout.message}`;
  // Nobody has allowed the removals that the older selector would make.
  return { ...withRollback(next, stable, cause, writer), removableWorks: [], adoptableWorks: {} };
}

/** The record with other variants in its newest generation. */
export function withVariantsDigest(record: WorkSetRecord, variantsDigest: string): WorkSetRecord {
  const newest = newestOf(record);
  const revision = { ...newest, generation: { ...entryOf(newest), variantsDigest } };
  return { ...record, revisions: [...record.revisions.slice(0, -1), revision] };
}
