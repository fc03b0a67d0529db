import { create } from "@bufbuild/protobuf";
import type { WorkState } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import { type AppliedOnce, AppliedOnceSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import { isOtherOperation } from "../model/hook-runs.js";
import type { WriteAhead } from "./write-ahead.js";

/** Records of manifests that the work no longer lists are kept for rollbacks. Past this many, the oldest go. */
const maxRetired = 10_000;

/** The key under which an object that its rules found Complete is recorded, in place of a manifest's digest. */
export function completeKey(key: string): string {
  return `complete ${key}`;
}

export function isCompletion({ digest }: AppliedOnce): boolean {
  return digest.startsWith(completeKey(""));
}

/** Records that name no cluster are taken to be of this one. */
export function isOtherCluster(recorded: readonly string[], here: readonly string[]): boolean {
  return recorded.length > 0 && !recorded.some((uid) => here.includes(uid));
}

/** What another cluster's record means here: the data that its run changed may or may not have come along. */
export function asUncertain({ digest }: AppliedOnce): AppliedOnce {
  return create(AppliedOnceSchema, { digest, unconfirmed: true });
}

/** The part of the inventory that says which apply-once manifests have run. */
export class OnceRecords {
  // The message WorkState describes these.
  historyLost: boolean;
  rerunStamp?: Stamp;
  clusterUids: string[];

  readonly #records: Map<string, AppliedOnce>;
  readonly #writeAhead: WriteAhead;

  constructor(stored: WorkState, writeAhead: WriteAhead) {
    this.historyLost = stored.historyLost;
    this.rerunStamp = stored.rerunStamp;
    this.clusterUids = stored.clusterUids;
    this.#records = new Map(stored.appliedOnce.map((record) => [record.digest, record]));
    this.#writeAhead = writeAhead;
  }

  /** By digest, oldest first. */
  get records(): ReadonlyMap<string, AppliedOnce> {
    return this.#records;
  }

  /** For what a live object or the hub has shown. */
  set(record: AppliedOnce): void {
    this.#records.set(record.digest, record);
    this.#writeAhead.storeEventually();
  }

  /** A delete policy may remove the object next, and then only the record shows how its run ended. */
  setOfHook(record: AppliedOnce): void {
    this.set(record);
    if (record.outcome.length > 0) this.#writeAhead.storeBeforeWrites();
  }

  /** An operation that has been replaced never comes back, so its hooks need no records. */
  forgetHooksBut(operationIds: readonly string[]): void {
    for (const digest of this.#records.keys())
      if (isOtherOperation(digest, operationIds)) this.#records.delete(digest);
  }

  /** The intent is stored before the write, so that a crash in between cannot lead to a second run. */
  intend(digest: string, targetUid: string | undefined): void {
    this.#records.set(digest, create(AppliedOnceSchema, { digest, unconfirmed: true, targetUid }));
    this.#writeAhead.storeBeforeWrites();
  }

  /** The intended write has succeeded. */
  confirm(digest: string): void {
    if (!this.#records.get(digest)?.unconfirmed) return;
    this.#records.set(digest, create(AppliedOnceSchema, { digest, awaitsOutcome: true }));
    this.#writeAhead.storeBeforeWrites();
  }

  /** Lets a manifest run: its intended write is known not to have happened, or a rerun asks for it. */
  withdraw(digest: string): void {
    this.#records.delete(digest);
    this.#writeAhead.storeBeforeWrites();
  }

  forgetCompletion(key: string): void {
    this.#records.delete(completeKey(key));
  }

  /** The sync request with this stamp reruns nothing more. */
  finishRerun(stamp: Stamp | undefined): void {
    this.rerunStamp = stamp;
    this.#writeAhead.storeBeforeWrites();
  }

  /** From now on, a manifest without a record may have run all the same. */
  loseHistory(): void {
    this.historyLost = true;
    this.#writeAhead.storeBeforeWrites();
  }

  /** Every listed manifest has been given a record, if only an uncertain one. */
  regainHistory(): void {
    if (!this.historyLost) return;
    this.historyLost = false;
    this.#writeAhead.storeEventually();
  }

  /** Makes the records those of this cluster. `objectSurvives` can prove that it is the same under other UIDs. */
  bindToCluster(here: readonly string[], objectSurvives: () => boolean): void {
    if (this.clusterUids.join() === here.join()) return;
    if (isOtherCluster(this.clusterUids, here) && !objectSurvives())
      for (const record of this.#records.values()) this.#records.set(record.digest, asUncertain(record));
    this.clusterUids = [...here];
    if (this.#records.size > 0) this.#writeAhead.storeEventually();
  }

  /** Drops the feedback from the records of manifests that are no longer listed, and bounds their number. */
  retireAllBut(listed: ReadonlySet<string>): void {
    const retired = [...this.#records.values()].filter(
      (record) => !listed.has(record.digest) && !isCompletion(record),
    );
    for (const record of retired)
      if (record.feedback) this.#records.set(record.digest, { ...record, feedback: undefined });
    for (const { digest } of retired.slice(0, -maxRetired)) this.#records.delete(digest);
  }
}
