import type { Transition } from "../../proto/gen/spokework/v1/agent_pb.js";
import type { WorkState } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { Stamp, SyncRequest, TeamLimits, WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Operation } from "../../proto/gen/spokework/v1/report_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { extended } from "../../shared/base/extended.js";
import { sameStamp, supersedes } from "../../shared/work/stamp.js";
import { type Generation, type Generations, runningAs } from "../model/generation.js";
import { holdsBack, nextOperations, type Operations, reinstallOperation } from "../model/operation.js";
import type { WriteAhead } from "./write-ahead.js";

/** An apply, a rollback or a delete, as the hub delivered it. */
export interface SpecWrite {
  head: WorkHead;
  bundle?: Uint8Array;
  transitions: readonly Transition[];
  hubVersion: string;
}

/** What the hub wants of a work. Intake changes it, and a pass only notes that a request has been carried out. */
export class DesiredState {
  /** The newest accepted spec write, pause and sync request. */
  head: WorkHead;
  /**
   * The generation that passes apply and repair. Absent before the first accepted delivery, and if the stored
   * bundle was damaged.
   */
  enforced?: Generation;
  /** The head's generation, while its dependencies or its pre-apply hooks keep it from being enforced. */
  waiting?: Generation;
  /** Present exactly while a generation waits, even one whose stored bundle was damaged. */
  enforcedDigest?: string;
  operations: Operations;
  /** The newest writes that were refused, for their signature or as too new. They show only in the status. */
  refusedSpec?: { write: SpecWrite; error: ResourceError };
  refusedSync?: { stamp?: Stamp; id: string; error: ResourceError };
  /** Incremented when the spec, the pause or the sync request changes. A write planned at an older value is dropped. */
  version = 0;
  /** The pause or resume that a restart would remember. */
  storedPauseStamp?: Stamp;
  // The message WorkState describes these.
  syncStamp?: Stamp;
  syncId: string;
  lastSignedAt: bigint;
  expirable: boolean;

  #recalled?: Operation;
  readonly #writeAhead: WriteAhead;
  readonly #onChange: () => void;

  constructor(
    stored: WorkState & { head: WorkHead },
    { enforced, waiting }: Generations,
    writeAhead: WriteAhead,
    onChange: () => void,
  ) {
    this.head = stored.head;
    this.enforced = enforced;
    this.waiting = waiting;
    this.enforcedDigest = stored.enforcedDigest;
    this.operations = { operation: stored.operation, deletion: stored.deletion };
    this.storedPauseStamp = stored.head.pauseStamp;
    this.syncStamp = stored.syncStamp;
    this.syncId = stored.syncId;
    this.lastSignedAt = stored.lastSignedAt;
    this.expirable = stored.expirable;
    this.#writeAhead = writeAhead;
    this.#onChange = onChange;
  }

  /** The spec that passes go by: the enforced one or, for a deletion, the last that was accepted. */
  get spec(): WorkSpec | undefined {
    return (this.head.tombstone ? this.newest : this.enforced)?.spec;
  }

  /** The generation that the head names. */
  get newest(): Generation | undefined {
    return this.enforcedDigest === undefined ? this.enforced : this.waiting;
  }

  /** Whether the newest generation has yet to be enforced. */
  get waits(): boolean {
    return this.enforcedDigest !== undefined && !this.head.tombstone;
  }

  /** The operation that passes work on. Orphaning the objects has none. */
  get operation(): Operation | undefined {
    const { tombstone } = this.head;
    if (!tombstone) return this.operations.operation;
    const orphans = tombstone.orphan || this.spec?.deleteOption?.propagationPolicy === "Orphan";
    return orphans || !this.spec ? undefined : this.operations.deletion;
  }

  /** The head of the newest spec write, accepted or refused. */
  get newestHead(): WorkHead {
    return this.refusedSpec?.write.head ?? this.head;
  }

  /** The stamp of the newest sync request, accepted or refused. */
  get newestSyncStamp(): Stamp | undefined {
    return this.refusedSync?.stamp ?? this.head.sync?.stamp ?? this.syncStamp;
  }

  /** The sync request that is being carried out, if any. */
  get pendingSync(): SyncRequest | undefined {
    const { sync } = this.head;
    return sync && !sameStamp(sync.stamp, this.syncStamp) ? sync : undefined;
  }

  /** Takes a spec write. Without a generation, as for a delete with untrusted content, the newest one stays. */
  accept(
    head: WorkHead,
    generation: Generation | undefined,
    past: { hasObjects: boolean; stateLost: boolean } = { hasObjects: false, stateLost: false },
  ): void {
    const specs = { newest: this.newest?.spec, enforced: this.enforced?.spec };
    const held = { ...this.operations, ...specs, ...past, head: this.head, recalled: this.#recalled };
    const { operation, deletion } = nextOperations(held, head, generation?.spec);
    this.operations = {
      operation,
      deletion: deletion && { ...deletion, skipsHooks: head.tombstone?.skipHooks === true },
    };
    this.#recalled = undefined;
    if (generation) this.#hold(generation);
    const { digest, signature } = generation ? head : this.head;
    const { pause, pauseStamp } = this.head;
    this.head = extended(head, { digest, signature, pause, pauseStamp, sync: undefined });
    this.expirable &&= head.tombstone !== undefined;
    this.refusedSpec = undefined;
    this.refusedSync = undefined;
    this.#changed();
  }

  /** Takes the present operation further. The generation that waited is enforced once that allows it. */
  advance(operation: Operation): void {
    if (this.head.tombstone) this.operations = { ...this.operations, deletion: operation };
    else {
      this.operations = { operation };
      if (this.waiting) this.#hold(this.waiting);
    }
    this.#changed();
  }

  /** On a rebuilt cluster: nothing has been enforced here, so a generation is an install and a deletion has no hooks. */
  reinstall(cluster: string): void {
    const { head, newest } = this;
    const { deletion } = this.operations;
    if (head.tombstone) this.operations = { deletion: deletion && { ...deletion, stage: "done" } };
    else if (newest) {
      this.operations = { operation: reinstallOperation(head, newest.spec, cluster) };
      this.enforced = undefined;
      this.enforcedDigest = undefined;
      this.#hold(newest);
    }
    this.#changed();
  }

  /** Gives both generations the executor of the work's team. Returns whether that changed one. */
  runAs(team: TeamLimits | undefined): boolean {
    const enforced = this.enforced && runningAs(this.enforced, team);
    const waiting = this.waiting && runningAs(this.waiting, team);
    if (enforced === this.enforced && waiting === this.waiting) return false;
    this.enforced = enforced;
    this.waiting = waiting;
    this.startOver();
    return true;
  }

  /** After a restore: takes the hub's word on how far a later spec write got, for when that arrives again. */
  recallOperation(operation: Operation | undefined): void {
    this.#recalled = operation;
  }

  refuse(write: SpecWrite, error: ResourceError): void {
    this.refusedSpec = { write, error };
    this.dropPlannedWrites();
  }

  acceptPause({ pause, pauseStamp }: WorkHead): void {
    this.head = { ...this.head, pause, pauseStamp };
    this.#changed();
  }

  /** A request that was made for another spec write than the accepted one lapses. */
  acceptSync(sync: SyncRequest, specStamp: Stamp | undefined): void {
    const current = sameStamp(specStamp, this.head.specStamp);
    this.head = { ...this.head, sync: current ? sync : undefined };
    if (!current) this.finishSync(sync);
    else if (sync.skipHooks && this.operation) this.advance({ ...this.operation, skipsHooks: true });
    this.refusedSync = undefined;
    this.#changed();
  }

  refuseSync({ stamp, id }: SyncRequest, error: ResourceError): void {
    this.refusedSync = { stamp, id, error };
  }

  /** Has the status acknowledge the request, which stays pending. */
  acknowledgeSync({ id }: SyncRequest): void {
    this.syncId = id;
  }

  finishSync({ stamp, id }: Pick<SyncRequest, "stamp" | "id">): void {
    this.syncStamp = stamp;
    this.syncId = id;
    this.#writeAhead.storeBeforeWrites();
  }

  /** After a restore: takes the hub's word that a later sync request was carried out. Returns whether it was news. */
  recoverSync(stamp: Stamp | undefined, id: string, hubEpoch: bigint): boolean {
    if (!supersedes(stamp, this.syncStamp, hubEpoch)) return false;
    this.finishSync({ stamp, id });
    if (!supersedes(this.head.sync?.stamp, stamp, hubEpoch)) this.head = { ...this.head, sync: undefined };
    return true;
  }

  /** Only for a signature that was verified. It is stored with the write that it signs. */
  noteSignedAt(signedAt: bigint): void {
    if (signedAt > this.lastSignedAt) this.lastSignedAt = signedAt;
  }

  allowExpiry(): void {
    this.expirable = true;
    this.#writeAhead.storeBeforeWrites();
  }

  noteStored({ pauseStamp }: WorkHead): void {
    this.storedPauseStamp = pauseStamp;
  }

  dropPlannedWrites(): void {
    this.version++;
  }

  /** Drops the planned writes, and ends every backoff. */
  startOver(): void {
    this.dropPlannedWrites();
    this.#onChange();
  }

  /** The one place that decides when a generation takes over. It must run before the head names a new one. */
  #hold(generation: Generation): void {
    if (holdsBack(this.operations.operation)) {
      this.enforcedDigest ??= this.enforced ? this.head.digest : "";
      this.waiting = generation;
      return;
    }
    this.enforced = generation;
    this.waiting = undefined;
    this.enforcedDigest = undefined;
  }

  #changed(): void {
    this.#writeAhead.storeBeforeWrites();
    this.startOver();
  }
}
