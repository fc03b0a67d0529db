import { createHash } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { HeartbeatRequestSchema, HeartbeatResponse } from "../../proto/gen/spokework/v1/agent_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { heldDigest } from "../../shared/delivery/digests.js";
import { version } from "../../shared/process/version.js";
import type { LocalCluster } from "./local-cluster.js";
import type { Reports } from "./reports.js";

interface HeartbeatParts {
  local: LocalCluster;
  reports: Reports;
  leader: string;
  intervalMs: number;
  natsError(): string;
  frames(): number;
  send(heartbeat: MessageInitShape<typeof HeartbeatRequestSchema>): Promise<HeartbeatResponse>;
  signal: AbortSignal;
}

export interface Heartbeats {
  /** Sends the list of the agent's works, and returns their names. The hub delivers nothing before that. */
  first(): Promise<ReadonlySet<string>>;
  /** The hub has a current report of this work. */
  reported(name: string): void;
  /** Goes on until the signal aborts, and rejects when a heartbeat fails. */
  run(): Promise<void>;
  /** Sends the next heartbeat early. */
  hurry(): void;
}

/** The gap between two heartbeats, however often `hurry` is called. */
const minGapMs = 20;

const digestOf = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("hex");

export function createHeartbeats(parts: HeartbeatParts): Heartbeats {
  const { local, leader, signal } = parts;
  let listWanted = true;
  let hubCapabilities = "";
  let unreported = new Set<string>();
  let waiting = new AbortController();
  const hurry = (): void => waiting.abort();
  signal.addEventListener("abort", hurry);

  async function beat(works = local.heldWorks()): Promise<void> {
    if (!signal.aborted) waiting = new AbortController();
    const { kubernetesVersion, kubernetesError, stateError, capabilities, ...policy } = local.heldCluster();
    parts.reports.retain(new Set(works.map(({ name }) => name)));
    const { sendHeld, capabilitiesDigest } = await parts.send({
      capabilities: capabilities && digestOf(capabilities) !== hubCapabilities ? capabilities : undefined,
      facts: {
        kubernetesVersion,
        kubernetesError,
        stateError,
        leader,
        agentVersion: version,
        runsHooks: true,
        enforcesTeams: true,
        natsError: parts.natsError(),
      },
      redactsPreviews: true,
      policy,
      heldDigest: heldDigest(works),
      held: listWanted ? { works } : undefined,
      frames: parts.frames(),
      reportsPending: unreported.size > 0 && works.some(({ name, gone }) => !gone && unreported.has(name)),
    });
    hubCapabilities = capabilitiesDigest;
    listWanted = sendHeld;
    if (sendHeld) hurry();
  }

  return {
    async first() {
      const works = local.heldWorks();
      unreported = new Set(works.filter(({ gone }) => !gone).map(({ name }) => name));
      await beat(works);
      return new Set(works.map(({ name }) => name));
    },
    reported(name) {
      if (unreported.delete(name) && unreported.size === 0) hurry();
    },
    hurry,
    async run() {
      while (!signal.aborted) {
        await sleep(minGapMs, signal);
        // Jitter spreads out a fleet that attached all at once.
        await sleep(parts.intervalMs * (0.8 + Math.random() / 5), waiting.signal);
        if (!signal.aborted) await beat();
      }
    },
  };
}
