import type { WorkReport } from "../../proto/gen/spokework/v1/report_pb.js";
import type { Logger } from "../../shared/process/log.js";
import type { WriteGate } from "../execute/gate.js";
import type { Reporter } from "../link/local-cluster.js";
import type { LiveCache } from "../live/live-cache.js";
import type { Resolver } from "../model/resolve.js";
import type { Trust } from "../model/trust.js";
import type { OpenLedger } from "../state/ledger.js";
import type { SecretStore } from "../state/secret-store.js";
import type { Works } from "../state/works.js";
import type { RefineReadiness } from "../status/refine-readiness.js";
import type { AgentGuard } from "./needed-by-agent.js";

/** What the parts of a leading agent share. */
export interface Context extends Resolver {
  cache: LiveCache;
  store: SecretStore;
  ledger: OpenLedger;
  works: Works;
  gate: WriteGate;
  agentGuard: AgentGuard;
  refineReadiness: RefineReadiness;
  trust: Trust;
  /** The namespace that holds the agent's state. */
  ownNamespace: string;
  reporter: Reporter;
  log: Logger;
  /** The last reports of works whose deletion is finished, until that is stored and they are sent. */
  deleted: Map<string, WorkReport>;
  /** The hub has had its chance to say what was paused while this agent was away. */
  started: boolean;
  /** The hub has said all that it knows, so the state lacks no run or pause that a restore has taken back. */
  confirmed: boolean;
  clusterUids: readonly string[];
  /** Warns the next leader, ahead of writes whose state the cluster refuses to store. */
  recordStaleState(): Promise<void>;
  enqueue(work: string): void;
  /** The work's pass waits for a slow request, so another work may start. */
  yieldSlot(work: string): void;
}
