import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { AwaitedWork, Observation } from "../model/item.js";
import type { Resolved } from "../model/resolve.js";

/** The hub's answer to whether the work may prune. */
export interface PruneClearance {
  state: "unasked" | "asked" | "allowed";
  /** By key: the work that is going to take a dropped object over. */
  successors?: ReadonlyMap<string, AwaitedWork>;
}

/** The hub's answer to whether a dependency has a newer generation on its way. */
export interface DependencyCheck {
  state: "unasked" | "asked" | "answered";
  /** The dependencies that have one. */
  pending: readonly string[];
}

/** What passes have found out about a work and need not ask again. It is only a cache, and is not stored. */
export class ObservedState {
  /** It lags behind the enforced generation until the next pass. */
  resolved?: Resolved;
  /** The same for the generation that waits. */
  waiting?: Resolved;
  /** The spec write that the last report found Ready. */
  readyAt?: Stamp;
  /** The last report showed a failure that waiting cannot end. */
  hasFailed = false;
  /** This process has found the cluster rebuilt, and has begun the work's operation. */
  reinstalled = false;
  dependencyCheck: DependencyCheck = { state: "unasked", pending: [] };
  /** By key, the results of each object's rules. */
  readonly observations = new Map<string, Observation>();
  /** With an executor: by key, the version of each object that it was last allowed to read. */
  readonly readable = new Map<string, string>();
  /** The inventory has an entry for every object that the generation writes. */
  holdsAll = false;
  /** The versions of the desired state and the inventory that the watches were set for. */
  watchedAt = "";
  clearance: PruneClearance = { state: "unasked" };
  /** The spec whose Helm releases have been retired, and when to try again if that has failed. */
  retiredFor?: WorkSpec;
  retireAgainAt?: number;
  /** When to look again whether a work outside the team still holds an object that this one lists. */
  recheckHoldersAt?: number;
  #indexing?: { promise: Promise<void>; resolve(): void };

  /** Resolves once a pass has put the objects of the newest generation into the inventory. */
  get indexed(): Promise<void> | undefined {
    return this.#indexing?.promise;
  }

  setResolved(resolved: Resolved): void {
    if (resolved.objects !== this.resolved?.objects) {
      this.watchedAt = "";
      this.holdsAll = false;
      this.observations.clear();
    }
    this.resolved = resolved;
  }

  setWaiting(waiting: Resolved | undefined): void {
    if (waiting?.objects !== this.waiting?.objects) this.watchedAt = "";
    this.waiting = waiting;
  }

  /** Drops the permissions that were granted for an earlier generation, or before a restore or a lapse of the Lease. */
  expire(): void {
    this.readable.clear();
    this.clearance = { ...this.clearance, state: "unasked" };
    this.dependencyCheck = { state: "unasked", pending: [] };
  }

  startIndexing(): void {
    if (this.#indexing) return;
    let resolve = (): void => undefined;
    const promise = new Promise<void>((done) => {
      resolve = done;
    });
    this.#indexing = { promise, resolve };
  }

  finishIndexing(): void {
    this.#indexing?.resolve();
    this.#indexing = undefined;
  }
}
