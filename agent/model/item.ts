import type { InventoryEntry } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { AppliedOnce } from "../../proto/gen/spokework/v1/report_pb.js";
import type { ResourceError, ResourceMeta } from "../../proto/gen/spokework/v1/status_pb.js";
import type { Conflict } from "../kube/api-error.js";
import type { LiveState } from "../live/live-cache.js";
import type { LiveObject } from "../live/live-object.js";
import type { DesiredObject, Options } from "./desired-object.js";

/** One object of a work: its desired state, its inventory entry, its live state and the attempts on it. */
export interface Item extends LiveState {
  key: string;
  address: ResourceMeta;
  /** Absent once the work has dropped the object. */
  desired?: DesiredObject;
  /** It is a hook, or what a hook needs first. It belongs to the newest generation, which may not be enforced yet. */
  forHooks?: boolean;
  entry?: InventoryEntry;
  /** See `onceMark`. */
  markKey?: Uint8Array;
  sharers: readonly Sharer[];
  /** Another work that lists the object and does not hold it yet, as when its version is not served. */
  listedBy?: string;
  /** The agent needs the object in order to run. An error says why that could not be checked. */
  neededByAgent?: true | ResourceError;
  /** With `neededByAgent`: the generation's own workload for the agent, if it has one. */
  agentSuccessor?: AgentSuccessor;
  failedRead?: Attempt;
  failedWrite?: Attempt;
  repairStreak?: RepairStreak;
  /** The results of its condition and feedback rules. For an apply-once object that is gone, the last ones. */
  observed?: RuleResults;
}

export type RuleResults = Pick<AppliedOnce, "outcome" | "feedback">;

/** The results of an object's rules, with the version and the options that they were computed from. */
export interface Observation extends RuleResults {
  subject: LiveObject;
  options: Options;
}

/** Another work on this cluster whose inventory has the same object. */
export interface Sharer {
  work: string;
  entry: InventoryEntry;
  /** It has `failOnSharedResource`. */
  exclusive: boolean;
  /** It is deleting or releasing the object at this moment. */
  removing: boolean;
  /** Its own last write conflicted with another work's fields. */
  refused?: boolean;
  /** The object in its newest generation, if that lists it. */
  wanted?(): DesiredObject | undefined;
}

/** A workload of the generation that runs the agent, and whether it does so as another user. */
export interface AgentSuccessor {
  item: Item;
  otherUser: boolean;
}

/** A work that is going to take a dropped object over: a WorkSet has yet to write it, or the agent has refused it. */
export interface AwaitedWork {
  name: string;
  refused: boolean;
  /** The apply set that holds its document for approval. It is then not known whether it takes the object. */
  heldBy?: string;
}

/**
 * What a step does. Four write nothing: `read`; `relocate`, which asks which version now serves a kind;
 * `verify`, which compares values by a dry run; and `forget`, which only drops an inventory entry.
 */
export type Action =
  "read" | "relocate" | "verify" | "forget" | "create" | "update" | "recreate" | "delete" | "release";

export function writes(action: Action): boolean {
  return action !== "read" && action !== "relocate" && action !== "verify" && action !== "forget";
}

/** A request that did not succeed. */
export interface Attempt {
  action: Action;
  /** The fingerprint of the live object at the time. When that changes, a retry need not wait. */
  basis: string;
  /** Absent if the request only lost a race. */
  error?: ResourceError;
  failures: number;
  at: number;
  retryAt: number;
}

/** Whether the attempt must still wait. A clock that was set back ends the backoff, rather than extending it. */
export function backsOff({ at, retryAt }: Attempt, now: number, until = retryAt): boolean {
  return now < until && (now >= at || until === Number.POSITIVE_INFINITY);
}

/** Drift repairs of one object that followed each other closely: something keeps undoing them. */
export interface RepairStreak {
  repairs: number;
  /** The fields that the last repair took from other managers. */
  taken: Conflict[];
  /** Each repair found the object deleted. */
  deleted: boolean;
  at: number;
  holdUntil: number;
}
