import { setTimeout as delay } from "node:timers/promises";
import { eventually } from "../../support/eventually.js";
import { metricSum } from "../measure.js";
import type { Run } from "../scenario.js";
import {
  longestMs,
  type SimulatedFleet,
  storedReports,
  sum,
  whileStatusesChange,
  withSimulatedFleet,
} from "../simulated-fleet.js";

/** By the name of its server. */
type Replicas = Record<string, { http: string }>;

/** Records the figures, and returns the CPU time that the busiest replica spends on each change in the fleet. */
async function underLoad(run: Run, fleet: SimulatedFleet, title: string, hubs: Replicas): Promise<number> {
  const names = Object.keys(hubs);
  const stored = async (): Promise<number> => sum(await Promise.all(Object.values(hubs).map(storedReports)));
  let msPerChange = 0;
  async function measure(): Promise<void> {
    await delay(run.size(5000, 100));
    const before = await stored();
    const { seconds, cpu } = await fleet.env.account([...names, "nats"], () => delay(run.size(15_000, 1000)));
    const changes = (await stored()) - before;
    msPerChange = (Math.max(...names.map((name) => cpu[name]!)) * 1000) / changes;
    run.record(`${title}: status changes stored a second`, changes / seconds, "");
    run.record(`${title}: CPU of the busiest for each change`, msPerChange, "ms");
    run.record(`${title}: CPU of NATS for each change`, (cpu.nats! * 1000) / changes, "ms");
  }
  await whileStatusesChange(run, fleet, measure, run.size(500, 100));
  return msPerChange;
}

/**
 * Whether a second replica adds capacity. On one small machine both would compete for its cores, so this offers
 * the same load to one replica and to two, and compares the CPU time of the busiest.
 */
export async function replicas(run: Run): Promise<void> {
  const size = { clusters: run.size(1000, 4), works: run.size(20, 2) };
  await withSimulatedFleet(run, size, async (fleet) => {
    const { env, agents } = fleet;
    const alone = await underLoad(run, fleet, "One replica", { hub: env.hub });
    const second = await env.addHub("hub-2");
    await Promise.all(agents.map((each) => each.call("moveHalfTo", second.address)));
    const sessions = (): Promise<number> => metricSum(second.http, "spokework_hub_sessions");
    await eventually(async () => (await sessions()) === size.clusters / 2, longestMs);
    await eventually(async () => (await fleet.count("connected")) === size.clusters, longestMs);
    const shared = await underLoad(run, fleet, "Two replicas", { hub: env.hub, "hub-2": second });
    run.record("Status changes that two replicas can take, over one", alone / shared, "x");
  });
}
