import type {
  AttachResponse,
  CatchUpRequest,
  CatchUpResponse,
  RecallResponse,
  Transition,
} from "../../proto/gen/spokework/v1/agent_pb.js";
import type { ClusterPolicy, Stamp, TeamLimits, WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import type { ReadReleaseRequest } from "../../proto/gen/spokework/v1/render_pb.js";
import type { HeldWork, WorkMemory, WorkReport } from "../../proto/gen/spokework/v1/report_pb.js";
import type { Preview } from "../../proto/gen/spokework/v1/status_pb.js";

export interface DeliveredWork {
  head: WorkHead;
  /** Left out if the agent already has the head's digest, or if the hub has no bundle (an unclaimed work). */
  bundle?: Uint8Array;
  /** The hub's copy of the agent's state for this uid. Sent only if the agent does not list the work. */
  memory?: WorkMemory;
  transitions: readonly Transition[];
  hubVersion: string;
}

export interface HeldCluster {
  specStamp?: Stamp;
  pauseStamp?: Stamp;
  /** The newest pause or resume that is stored, with no write from before it in flight. */
  acknowledgedPauseStamp?: Stamp;
  paused: boolean;
  kubernetesVersion: string;
  /** Why the API server cannot be seen; empty when it can. */
  kubernetesError: string;
  /** Why the cluster refuses to store the agent's state, if it does. */
  stateError?: string;
  /** An encoded Capabilities. Absent until a discovery has been complete. */
  capabilities?: Uint8Array;
}

/** What the link needs of the rest of the agent. Deliveries may be stale or repeated, so it must order them. */
export interface LocalCluster {
  heldWorks(): HeldWork[];
  heldCluster(): HeldCluster;
  receiveWork(work: DeliveredWork, hubEpoch: bigint): void;
  receivePolicy(policy: ClusterPolicy, hubEpoch: bigint): void;
  receiveTeam(team: TeamLimits, hubEpoch: bigint): void;
  /** `redacted` is for a caller who may not see Secret values. */
  preview(name: string, bundle: Uint8Array, redacted: boolean, team?: TeamLimits): Promise<Preview>;
  /** The objects as JSON, with no bytes for one that is withheld. It throws if they cannot or may not be read. */
  readRelease(request: ReadReleaseRequest, team?: TeamLimits): Promise<Uint8Array[]>;
}

/** Checks a starting agent's state against the hub's memory, before anything is delivered or reported. */
export interface Recaller {
  /** A hub has answered, though it may need a few seconds more to decide on the session. */
  hubAnswered(): void;
  /** Undefined once that is done. */
  memoryDigests(): { name: string; digest: string }[] | undefined;
  takeRecalled(recalled: readonly RecallResponse[], offer: AttachResponse): void;
  /** The agent has caught up with the hub since it started, and since its Lease last lapsed. */
  confirmed(): boolean;
}

/** What a work is about to prune, and the works that it may have to wait for. */
export type PruneQuestion = Pick<CatchUpRequest, "work" | "leaving" | "relatedWorks">;

/** What the rest of the agent needs of the link. */
export interface Reporter {
  /** Keeps the newest report of each work, and sends it until the hub has it. */
  report(report: WorkReport): void;
  /** `heldCluster` has changed, or `heldWorks` has lost something. */
  heartbeatNow(): void;
  /**
   * Resolves once every write that the hub had for this cluster at the time of the call has been received.
   * Undefined once the hub has proved unreachable, which takes a few seconds at most. Never rejects.
   */
  caughtUp(question?: PruneQuestion): Promise<CatchUpResponse | undefined>;
}
