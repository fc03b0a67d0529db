import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { create, equals } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type Signature,
  SignatureSchema,
  type SyncRequest,
  SyncRequestSchema,
  type Tombstone,
  TombstoneSchema,
  type WorkHead,
  WorkHeadSchema,
} from "../../proto/gen/spokework/v1/head_pb.js";
import type { Source } from "../../proto/gen/spokework/v1/spec_pb.js";
import { type WorkRecord, WorkRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { GenerationSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { extended } from "../../shared/base/extended.js";
import { findCondition, isTrue } from "../../shared/work/condition.js";
import { isFinalType } from "../../shared/work/resource-error.js";
import { sameStamp, supersedes } from "../../shared/work/stamp.js";
import { nextPause } from "../model/next-pause.js";
import { nextStamp } from "../model/next-stamp.js";
import type { Content } from "./content.js";
import { historyOf, storedHistory } from "./history.js";
import { isContentOf, withSource } from "./source.js";
import type { StepInput } from "./step-input.js";
import { keepingTransitions, withTransitions } from "./transitions.js";

export interface Applied {
  content: Content;
  /** Absent keeps what is there. */
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  signature?: Signature;
  workSet?: string;
  /** Absent keeps what is there. */
  team?: string;
  /** Makes a new generation even of the same content. */
  rollbackOf?: number;
  /** It takes this cluster back to an earlier generation, so only rollback hooks run. */
  goesBack?: boolean;
  /** In place of the content's own. */
  source?: Source;
  /** The blob with the part of the content that was rendered. */
  variantsDigest?: string;
}

/** The agent holds an apply or a delete that the hub has lost. */
function agentIsAhead({ record, reported, epoch }: StepInput): boolean {
  return supersedes(reported?.specStamp, record?.head?.specStamp, epoch);
}

/** The head that the write starts from, with the uid and the team that the agent knows the work by. */
function baseHead(input: StepInput): WorkHead {
  const { name, record, reported, listed, now } = input;
  const createdAt = timestampFromMs(now);
  if (!listed) {
    // A pause that arrived too late to stop the deletion does not carry over to the new work.
    const lifted = record?.head?.pause && nextPause(input, record.head, reported?.pauseStamp, undefined);
    const pauseStamp = (lifted || record?.head)?.pauseStamp;
    return create(WorkHeadSchema, { name, uid: randomUUID(), createdAt, pauseStamp });
  }
  const head =
    record?.head ??
    create(WorkHeadSchema, { name, createdAt, workSet: reported?.workSet, team: reported?.team });
  if (!reported || !agentIsAhead(input)) return head;
  const generation = Math.max(head.generation, reported.status?.observedGeneration ?? 0);
  if (reported.gone) return { ...head, generation, uid: randomUUID() };
  return { ...head, generation, uid: reported.uid, team: reported.team };
}

function lastReadyGeneration({ head, lastReadyGeneration }: WorkRecord, { reported }: StepInput): number {
  const isReady = ["Applied", "Ready"].every((type) => isTrue(reported?.status?.conditions, type));
  return head && isReady && sameStamp(reported?.specStamp, head.specStamp)
    ? head.generation
    : lastReadyGeneration;
}

function withHead(input: StepInput, head: WorkHead): WorkRecord {
  const record = input.listed && input.record ? input.record : create(WorkRecordSchema);
  return extended(record, { head, lastReadyGeneration: lastReadyGeneration(record, input) });
}

function signer(signature: Signature | undefined): unknown {
  return signature && [signature.keyId, signature.clusterSelector];
}

/** Whether the newest generation that the agent has tried has failed for good. A refused one was not tried. */
function hasFailedBefore({ record, reported, listed }: StepInput): boolean {
  if (!listed || !reported || !record?.head || record.head.tombstone) return false;
  if (!sameStamp(reported.specStamp, record.head.specStamp)) return record.head.replacesFailure;
  const errors = reported.errorTypes.filter((type) => type !== "SignatureInvalid" && type !== "AgentTooOld");
  return errors.some(isFinalType) || findCondition(reported.status?.conditions, "Ready")?.reason === "Failed";
}

export function applyStep(input: StepInput, applied: Applied): WorkRecord | undefined {
  const { record, reported, listed, epoch } = input;
  const { content, signature, workSet = "", rollbackOf } = applied;
  const base = withHead(input, baseHead(input));
  const head = base.head as WorkHead;
  const { labels = base.labels, annotations = base.annotations, team = head.team } = applied;

  const history = listed ? historyOf(record, reported) : [];
  const last = head.tombstone || rollbackOf || agentIsAhead(input) ? undefined : history.at(-1);
  const previous = last?.digest === head.digest && isContentOf(content, last) ? history.pop() : undefined;
  const variantsDigest = applied.variantsDigest ?? previous?.variantsDigest ?? "";
  const refused = reported?.status?.error?.cause.case === "signatureInvalid";
  const sameSignature =
    refused && signature && head.signature
      ? equals(SignatureSchema, signature, head.signature)
      : isDeepStrictEqual(signer(signature), signer(head.signature));
  const sameOwners = head.workSet === workSet && head.team === team;
  if (previous && sameSignature && sameOwners && head.specStamp?.epoch === epoch) {
    const unchanged = isDeepStrictEqual([labels, annotations], [base.labels, base.annotations]);
    const sourced = withSource(previous, applied.source ?? content.source);
    if (sourced === previous && variantsDigest === previous.variantsDigest)
      return unchanged ? undefined : { ...base, labels, annotations };
    const kept = storedHistory([...history, { ...sourced, variantsDigest }]);
    return keepingTransitions(
      input,
      { ...base, ...kept, labels, annotations, source: sourced.source, transitions: [] },
      base.transitions,
    );
  }

  const generation = head.generation + (previous ? 0 : 1);
  const { digest, source, managedNamespaceMetadata, objects, ttlSeconds } = content;
  const { author } = input;
  const entry =
    previous ??
    create(GenerationSchema, {
      generation,
      digest,
      source,
      managedNamespaceMetadata,
      objects,
      rollbackOf,
      author,
      createdAt: timestampFromMs(input.now),
      outcome: "Pending",
    });
  // A new signature covers the digest of the spec that it came with, so that spec replaces the stored, equal
  // one.
  const newest = withSource(
    extended(entry, { digest, source, firstSource: undefined, signature, variantsDigest }),
    applied.source ?? source ?? previous?.source,
  );
  const specStamp = nextStamp(input, record?.head?.specStamp, reported?.specStamp);
  return withTransitions(input, {
    ...base,
    ...storedHistory([...history, newest]),
    head: extended(head, {
      generation,
      digest,
      specStamp,
      signature,
      workSet,
      team,
      rollback: previous ? head.rollback : applied.goesBack === true,
      replacesFailure: previous
        ? head.replacesFailure
        : Boolean(content.dependsOn?.length) && hasFailedBefore(input),
      tombstone: undefined,
      sync: undefined,
    }),
    labels,
    annotations,
    source: newest.source,
    ttlSeconds,
    bundleBytes: content.bundle.length,
    keepDigest: content.keepDigest,
    hasHooks: content.hasHooks ?? false,
    dependsOn: content.dependsOn ?? [],
    imagesDigest: content.imagesDigest ?? "",
  });
}

export function deleteStep(
  input: StepInput,
  {
    orphan = false,
    skipHooks = false,
    expired = false,
    signature,
  }: Partial<Pick<Tombstone, "orphan" | "skipHooks" | "expired" | "signature">>,
): WorkRecord | undefined {
  const { record, reported, epoch } = input;
  const head = baseHead(input);
  const repeated = head.tombstone?.orphan === orphan && head.tombstone.skipHooks === skipHooks && !signature;
  if (repeated && head.specStamp?.epoch === epoch && !agentIsAhead(input)) return undefined;
  const at = timestampFromMs(input.now);
  return withTransitions(input, {
    ...withHead(input, {
      ...head,
      tombstone: create(TombstoneSchema, { by: input.author, at, orphan, skipHooks, expired, signature }),
      specStamp: nextStamp(input, head.specStamp, reported?.specStamp),
      // The agent's newer content decides how the work is deleted, and must not be replaced on the way.
      ...(agentIsAhead(input) && { digest: "", signature: undefined }),
      sync: undefined,
    }),
    ...storedHistory(historyOf(record, reported)),
  });
}

/**
 * The tombstone of a work whose TTL has run out. It is stamped right after the write that it ends, in that
 * write's epoch: the status may come from a backup, and the agent may hold something newer by now.
 */
export function expireStep(input: StepInput): WorkRecord | undefined {
  const { epoch = input.epoch, revision } = input.record?.head?.specStamp ?? {};
  return deleteStep({ ...input, epoch, causedAt: revision }, { expired: true });
}

/** Gives the work to another team, and changes nothing else. */
export function teamStep(input: StepInput, team: string): WorkRecord {
  const head = baseHead(input);
  return withHead(input, { ...head, team, specStamp: nextStamp(input, head.specStamp), sync: undefined });
}

/** Pauses with a reason, which may be empty, and resumes without one. */
export function pauseStep(input: StepInput, reason: string | undefined): WorkRecord | undefined {
  const head = input.record?.head ?? baseHead(input);
  const register = nextPause(input, head, input.reported?.pauseStamp, reason);
  return register && withHead(input, { ...head, ...register });
}

export function syncStep(
  input: StepInput,
  request: Pick<SyncRequest, "id" | "forceConflicts" | "rerun" | "skipHooks" | "signature">,
): WorkRecord {
  const head = baseHead(input);
  const { id, forceConflicts, rerun, skipHooks, signature } = request;
  const stamp = nextStamp(input, head.sync?.stamp, head.specStamp);
  return withHead(input, {
    ...head,
    sync: create(SyncRequestSchema, { id, forceConflicts, rerun, skipHooks, signature, stamp }),
  });
}
