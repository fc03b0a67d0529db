import type { Address } from "../kube/address.js";
import type { KubeClient } from "../kube/client.js";
import type { Discovery } from "../kube/discovery.js";

/** The cluster as one step may use it. */
export interface ClusterAccess {
  work: string;
  /** Sends as the work's executor, and lets a write through only while the gate is open. */
  send: KubeClient["send"];
  /** Reads as the agent, where the executor need not have the right. */
  readAsAgent: KubeClient["send"];
  discovery: Discovery;
  /** Every write is sent as a dry run, or not at all. */
  dryRun: boolean;
  /** Whether a work has this object paused. */
  isPaused(address: Address): boolean;
  /** Whether a work needs this object to outlive its Namespace or CRD. */
  isProtected(address: Address): boolean;
  /** Whether the work's team may neither delete nor name this object. */
  isOutsideTeam?(address: Address): boolean;
  /** In a dry run: whether a real pass would have deleted this object by now. */
  isDeleted?(address: Address): boolean;
}
