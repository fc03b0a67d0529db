import { setTimeout as delay } from "node:timers/promises";
import { recordStream } from "../../../hub/store/streams.js";
import { eventually } from "../../support/eventually.js";
import { withJetStream } from "../../support/jetstream.js";
import { median, memoryOf, percentile, range, timed } from "../measure.js";
import type { Run } from "../scenario.js";
import {
  everywhere,
  type FleetSize,
  largeFleet,
  longestMs,
  type SimulatedFleet,
  whileStatusesChange,
  withSimulatedFleet,
} from "../simulated-fleet.js";
import { configMaps } from "../spoke.js";

/** Times are in seconds, except for the reads' p99 in milliseconds. Memory is in MB. */
type Targets = Partial<
  Record<"delivery" | "change" | "get" | "status" | "search" | "page" | "serves" | "back" | "memory", number>
>;

interface Measured {
  delivery: number;
  change: number;
  memory: number;
  memoryWithoutWorks: number;
}

async function changes(
  run: Run,
  { env, clusters, works }: SimulatedFleet,
  targets: Targets,
): Promise<number> {
  const name = works.at(-1)!;
  const times: number[] = [];
  await env.account(["hub"], async () => {
    for (const _ of range(run.size(clusters.length > 1000 ? 3 : 5, 1))) {
      const input = { name, manifests: configMaps(name, 10), spec: everywhere };
      const ms = await timed(async () => {
        const { workSet } = await env.client.workSets.apply(input, { wait: true, timeoutMs: longestMs });
        const ready = workSet.status?.counts?.ready;
        if (ready !== clusters.length) throw new Error(`the rollout ended with ${ready} clusters ready`);
      });
      times.push(ms / 1000);
    }
  });
  run.recordRounds("a 10 KB WorkSet change, all statuses back", times, "s", targets.change);
  return median(times);
}

async function readsUnderLoad(run: Run, fleet: SimulatedFleet, targets: Targets): Promise<void> {
  const { env, clusters, works } = fleet;
  const { client } = env;
  const seconds = run.size(10, 0.5);
  const pick = (names: string[], index: number): string => names[(index * 7919) % names.length]!;
  // Every cluster has the object, and none matches, so the page does not end early.
  const filter = {
    resource: { name: `${works[0]}-0` },
    conditions: [{ type: "Available", status: "False" }],
  };
  const notReady = { conditions: [{ type: "Ready", status: "False" }] };
  const get = (index: number): Promise<unknown> =>
    client.get({ cluster: pick(clusters, index), name: pick(works, index) });
  const reads: [string, keyof Targets, restMs: number, read: (index: number) => Promise<unknown>][] = [
    ["get work", "get", 5, get],
    ["status", "status", 50, () => client.status()],
    ["a search for one object", "search", 50, () => client.api.works.listWorks({ filter, summary: true })],
    [
      "a filtered page, full",
      "page",
      50,
      () => client.api.works.listWorks({ filter: notReady, summary: true }),
    ],
  ];
  async function readInTurn(): Promise<void> {
    for (const [label, target, restMs, read] of reads) {
      const times = [];
      for (const end = performance.now() + seconds * 1000; performance.now() < end; await delay(restMs))
        times.push(await timed(() => read(times.length)));
      run.record(`${label}, p50`, percentile(times, 50), "ms");
      run.record(`${label}, p99`, percentile(times, 99), "ms", targets[target]);
    }
  }
  let stored = 0;
  const account = await env.account(["hub"], async () => {
    stored = await whileStatusesChange(run, fleet, readInTurn);
  });
  run.record("status changes stored a second meanwhile", stored, "");
  run.record("meanwhile: CPU of the hub a second", (account.cpu.hub! * 1000) / account.seconds, "ms");
}

async function atRest(run: Run, { env }: SimulatedFleet): Promise<void> {
  const { seconds, cpu } = await env.account(["hub"], () => delay(run.size(10_000, 100)));
  run.record("at rest: CPU of the hub a second", (cpu.hub! * 1000) / seconds, "ms");
}

async function restart(run: Run, fleet: SimulatedFleet, targets: Targets): Promise<void> {
  const { env, clusters, works, count } = fleet;
  const deliveredBefore = await count("delivered");
  await env.hold("hub", "SIGKILL");
  const start = performance.now();
  const since = (): number => (performance.now() - start) / 1000;
  await env.release("hub");
  await eventually(() => env.ready("hub"), longestMs);
  await eventually(() => env.client.get({ cluster: clusters.at(-1)!, name: works.at(-1)! }), longestMs);
  run.record("after a kill, the hub serves again in", since(), "s", targets.serves);
  await eventually(async () => (await count("connected")) === clusters.length, longestMs);
  run.record("after a kill, all agents are back in", since(), "s", targets.back);
  await delay(run.size(3000, 200));
  run.record("transfers to agents that reconnect", (await count("delivered")) - deliveredBefore, "", 0);
}

async function measureFleet(whole: Run, title: string, size: FleetSize, targets: Targets): Promise<Measured> {
  const run: Run = {
    ...whole,
    record: (label, ...rest) => whole.record(`${title}: ${label}`, ...rest),
    recordRounds: (label, ...rest) => whole.recordRounds(`${title}: ${label}`, ...rest),
  };
  let measured: Measured | undefined;
  await withSimulatedFleet(run, size, async (fleet) => {
    const { env, firstDelivery, memoryWithoutWorks } = fleet;
    run.record("first delivery of all works", firstDelivery.seconds, "s", targets.delivery);
    run.record("first delivery: CPU of the hub", firstDelivery.hub, "s");
    run.record("first delivery: CPU of NATS", firstDelivery.nats, "s");
    run.record("first delivery: CPU of the simulated clusters", firstDelivery.agents, "s");
    const change = await changes(run, fleet, targets);
    await readsUnderLoad(run, fleet, targets);
    await atRest(run, fleet);
    const before = memoryOf(env.pid("hub")).peak;
    run.record("NATS memory, peak", memoryOf(env.pid("nats")).peak, "MB");
    const records = await withJetStream(env, (manager) => manager.streams.info(recordStream));
    run.record("the store's records", records.state.bytes / 2 ** 20, "MB");
    await restart(run, fleet, targets);
    const memory = Math.max(before, memoryOf(env.pid("hub")).peak);
    run.record("hub memory before the first work", memoryWithoutWorks, "MB");
    run.record("hub memory, peak", memory, "MB", targets.memory);
    measured = { delivery: firstDelivery.seconds, change, memory, memoryWithoutWorks };
  });
  return measured!;
}

/** One hub process with 1,000 simulated clusters of 100 works, and with a tenth as many to see what grows. */
export async function fleet(run: Run): Promise<void> {
  const size = largeFleet(run);
  const tenth = { ...size, clusters: size.clusters / 10 };
  const large = await measureFleet(run, "1,000 simulated clusters", size, {
    ...{ delivery: 180, change: 5, serves: 5, memory: 1024 },
    ...{ get: 15, status: 50, search: 100, page: 200 },
  });
  const small = await measureFleet(run, "100 simulated clusters", tenth, {});
  const ratios = { delivery: "first delivery", change: "WorkSet change", memory: "hub memory" } as const;
  for (const [key, what] of Object.entries(ratios) as [keyof Measured, string][])
    run.record(`Ten times the simulated clusters: ${what}`, large[key] / small[key], "x", 10);
  const moreClusters = size.clusters - tenth.clusters;
  const kilobytesMore = (key: keyof Measured): number => (large[key] - small[key]) * 1024;
  const forEachWork = kilobytesMore("memory") / moreClusters / size.works;
  run.record("Hub memory for each work, with its share of a session", forEachWork, "KB", 2);
  run.record("Hub memory for each session", kilobytesMore("memoryWithoutWorks") / moreClusters, "KB");
}

export async function manyClusters(run: Run): Promise<void> {
  const size = { clusters: run.size(10_000, 20), works: run.size(10, 2) };
  await measureFleet(run, "10,000 simulated clusters of 10 works", size, { change: 15, back: 90 });
}

export async function millionWorks(run: Run): Promise<void> {
  const size = { clusters: run.size(10_000, 20), works: run.size(100, 5), timeoutFactor: 6 };
  await measureFleet(run, "1,000,000 works", size, { memory: 3072 });
}
