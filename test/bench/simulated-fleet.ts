import { setTimeout as delay } from "node:timers/promises";
import pLimit from "p-limit";
import { eventually } from "../support/eventually.js";
import { type BenchEnvironment, withEnvironment } from "./environment.js";
import { cpuSeconds, memoryOf, metricSum, range } from "./measure.js";
import type { Run } from "./scenario.js";
import { type SimulatedAgents, startSimulatedAgents } from "./simulated-agents.js";
import { configMaps } from "./spoke.js";

export interface FleetSize {
  clusters: number;
  /** On each cluster. Each is made by a WorkSet of 3 objects. */
  works: number;
  /** For a fleet so large that the processes which simulate it cannot keep up with their own timeouts. */
  timeoutFactor?: number;
}

/** One hub whose simulated clusters have all their works, and have reported them Ready. */
export interface SimulatedFleet {
  env: BenchEnvironment;
  /** `edge-0` and so on. */
  clusters: string[];
  /** `app-0` and so on. */
  works: string[];
  /** The processes that run the clusters. */
  agents: SimulatedAgents[];
  /** The hub's resident memory in MB, with every agent attached and no work yet. */
  memoryWithoutWorks: number;
  /** In seconds: how long it took, and the CPU time of each party. */
  firstDelivery: { seconds: number; hub: number; nats: number; agents: number };
  /** A sum over the processes that run the clusters. */
  count(what: "connected" | "delivered"): Promise<number>;
}

export const everywhere = { clusterSelector: {} };
export const longestMs = 7_200_000;
/** Each cluster has two sockets, and a process may open only so many files. */
const clustersPerProcess = 5000;

/** 100,000 works. */
export const largeFleet = (run: Run): FleetSize => ({
  clusters: run.size(1000, 10),
  works: run.size(100, 3),
});

export const storedReports = ({ http }: { http: string }): Promise<number> =>
  metricSum(http, 'spokework_hub_reports_total{outcome="stored"}');

export const sum = (values: readonly number[]): number => values.reduce((total, each) => total + each, 0);

async function deliver(
  { env, agents }: Pick<SimulatedFleet, "env" | "agents">,
  works: string[],
  total: number,
): Promise<SimulatedFleet["firstDelivery"]> {
  const agentsCpu = (): number => sum(agents.map(({ pid }) => cpuSeconds(pid)));
  const before = agentsCpu();
  const { seconds, cpu } = await env.account(["hub", "nats"], async () => {
    // As many at once as `spokework apply` sends.
    await pLimit(32).map(works, (name) =>
      env.client.workSets.apply({ name, manifests: configMaps(name, 3), spec: everywhere }),
    );
    await eventually(async () => {
      const missing = total - (await env.client.status()).works!.ready;
      // A status costs the hub more while many works are on their way, so ask less often then.
      await delay(missing / 100);
      return missing === 0;
    }, longestMs);
  });
  return { seconds, hub: cpu.hub!, nats: cpu.nats!, agents: agentsCpu() - before };
}

export async function withSimulatedFleet(
  run: Run,
  size: FleetSize,
  use: (fleet: SimulatedFleet) => Promise<void>,
): Promise<void> {
  const clusters = range(size.clusters).map((index) => `edge-${index}`);
  const works = range(size.works).map((index) => `app-${index}`);
  await withEnvironment(run, { clusters: [] }, async (env) => {
    const agents = range(Math.ceil(size.clusters / run.size(clustersPerProcess, 6))).map(
      startSimulatedAgents,
    );
    const count: SimulatedFleet["count"] = async (what) =>
      sum(await Promise.all(agents.map((each) => each.call(what))));
    try {
      for (const each of agents)
        if (size.timeoutFactor) await each.call("lengthenTimeouts", size.timeoutFactor);
      const shareOf = (turn: number): string[] =>
        clusters.filter((_name, index) => index % agents.length === turn);
      await Promise.all(agents.map((each, turn) => each.call("join", env.config, shareOf(turn))));
      await eventually(async () => (await count("connected")) === size.clusters, longestMs);
      const memoryWithoutWorks = memoryOf(env.pid("hub")).now;
      const firstDelivery = await deliver({ env, agents }, works, size.clusters * size.works);
      await use({ env, clusters, works, agents, count, memoryWithoutWorks, firstDelivery });
    } finally {
      await Promise.all(agents.map((each) => each.stop()));
    }
  });
}

/**
 * Runs the action while statuses change, 500 a second unless told otherwise. Each change makes one work on one
 * cluster not Ready. Resolves with how many the hub has stored each second.
 */
export async function whileStatusesChange(
  run: Run,
  { env, agents, works }: SimulatedFleet,
  action: () => Promise<unknown>,
  perSecond = run.size(500, 10),
): Promise<number> {
  const before = await storedReports(env.hub);
  const start = performance.now();
  await Promise.all(agents.map((each) => each.call("startChanges", works, perSecond / agents.length)));
  try {
    await action();
    return ((await storedReports(env.hub)) - before) / ((performance.now() - start) / 1000);
  } finally {
    await Promise.all(agents.map((each) => each.call("stopChanges")));
  }
}
