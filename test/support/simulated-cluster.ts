import { setImmediate as nextTurn } from "node:timers/promises";
import pLimit from "p-limit";
import { obtainCredentials } from "../../agent/link/credentials.js";
import { type Link, startLink } from "../../agent/link/link.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import type { Connection, Endpoint } from "../../shared/grpc/connect.js";
import { createLogger } from "../../shared/process/log.js";
import { type SimulatedController, simulatedController } from "./simulated-controller.js";

/** The agent's real link, with real mTLS and NATS, in front of a cluster that exists only in memory. */
export interface SimulatedCluster {
  name: string;
  controller: SimulatedController;
  link: Link;
  /** The agent's credential. */
  endpoint(): Endpoint;
  /** Stops the link if it runs, and starts another, as a new leader would: at this hub, or the same one. */
  restart(hub?: string): Promise<void>;
  stop(): Promise<void>;
}

const log = createLogger("simulated agent", process.env.SIMULATED_LOG_LEVEL ?? "silent");

const retrying = pLimit(4);

/**
 * Each attempt costs milliseconds of TLS. Thousands in one turn of this process's event loop would all time out,
 * which real agents, each on its own CPU, do not.
 */
async function sleepBeforeRetry(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, signal);
  await retrying(() => nextTurn());
}

/** Joins as `name` through an admin's connection. It returns without waiting for `link.connected()`. */
export async function startSimulatedCluster(
  admin: Connection,
  name: string,
  hub?: string,
): Promise<SimulatedCluster> {
  const { token } = await admin.stub(IdentityService).createToken({ cluster: name });
  const store = { load: async () => undefined, save: async () => undefined };
  const credentials = await obtainCredentials({
    store,
    hub,
    token,
    log,
    signal: new AbortController().signal,
  });
  // Certificates last far longer than any test.
  credentials.stop();
  const controller = simulatedController();
  let { address } = credentials.endpoint();
  const endpoint = (): Endpoint => ({ ...credentials.endpoint(), address });

  function start(): Link {
    const link = startLink({
      credentials: { ...credentials, endpoint },
      local: controller,
      leader: `${name}-agent`,
      log,
      sleepBeforeRetry,
    });
    controller.reporter = link;
    for (const work of controller.works.keys()) controller.report(work);
    return link;
  }

  const cluster: SimulatedCluster = {
    name,
    controller,
    endpoint,
    link: start(),
    async restart(next = address) {
      await cluster.link.stop();
      address = next;
      cluster.link = start();
    },
    stop: () => cluster.link.stop(),
  };
  return cluster;
}
