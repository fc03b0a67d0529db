import { setTimeout as delay } from "node:timers/promises";
import { median, percentile, range, rotated, timed } from "../measure.js";
import type { Run } from "../scenario.js";
import { configMaps, type Spoke, spokeServers, succeeded, withSpoke } from "../spoke.js";

/** Lets the agent finish its bookkeeping, which would else slow the floor down and flatter the ratio. */
const restMs = 45;

async function sample(spoke: Spoke, name: string, round: number): Promise<{ floor: number; ours: number }> {
  const times = { floor: 0, ours: 0 };
  for (const way of rotated(["floor", "ours"] as const, round)) {
    const objects = configMaps(`${name}-${way}`, 10);
    times[way] = await timed(() => (way === "floor" ? spoke.floor(objects) : spoke.apply(name, objects)));
    await delay(restMs);
  }
  return times;
}

/** One work of 10 objects, from the client library's call until the hub shows it as Applied. */
export function latency(run: Run): Promise<void> {
  return withSpoke(run, async (spoke) => {
    for (const index of range(run.size(20, 1))) await sample(spoke, `warm-${index}`, index);
    const rounds: { floor: number[]; ours: number[] }[] = [];
    const kubectl: number[] = [];
    const samples = run.size(60, 2);
    const { cpu } = await spoke.account(spokeServers, async () => {
      for (const round of range(run.size(5, 1))) {
        const pairs = [];
        for (const index of range(samples)) pairs.push(await sample(spoke, `work-${round}-${index}`, index));
        rounds.push({ floor: pairs.map(({ floor }) => floor), ours: pairs.map(({ ours }) => ours) });
        const list = JSON.stringify({ apiVersion: "v1", kind: "List", items: configMaps(`k-${round}`, 10) });
        const command = ["apply", "--server-side", "-f", "-"];
        kubectl.push(await timed(async () => succeeded(await spoke.kube.kubectl(command, list))));
      }
    });

    const floors = rounds.map(({ floor }) => median(floor));
    const p50s = rounds.map(({ ours }) => median(ours));
    const p99 = percentile(
      rounds.flatMap(({ ours }) => ours),
      99,
    );
    run.recordRounds("10 objects: floor, p50", floors, "ms");
    run.recordRounds("10 objects: kubectl, with its start", kubectl, "ms");
    run.recordRounds("10 objects: Spokework, p50", p50s, "ms");
    run.recordRounds(
      "10 objects: p50 over the floor",
      p50s.map((p50, index) => p50 / floors[index]!),
      "x",
      2.2,
    );
    run.record("10 objects: p99 over the floor's p50", p99 / median(floors), "x", 6);
    for (const server of ["agent-a", "hub"])
      run.record(`10 objects: CPU of ${server}`, (cpu[server]! * 1000) / (samples * rounds.length), "ms");
  });
}
