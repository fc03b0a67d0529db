// The simulated clusters, in a process of their own, so that their work delays no measuring client.
import pLimit from "p-limit";
import { loadConfig } from "../../client/calls/config.js";
import { connect } from "../../shared/grpc/connect.js";
import { keepNewObjectsYoung } from "../../shared/process/v8-flags.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { type SimulatedCluster, startSimulatedCluster } from "../support/simulated-cluster.js";
import { lengthenTimeouts } from "./longer-timeouts.js";

keepNewObjectsYoung();
const clusters: SimulatedCluster[] = [];
let changes = 0;
let changing: NodeJS.Timeout | undefined;

/** Makes one work on one cluster not Ready, a different work each time. One in ten has failed. */
function changeStatus(works: string[]): void {
  const change = changes++;
  const { controller } = clusters[change % clusters.length]!;
  const reason = change % 10 === 0 ? "Failed" : "InProgress";
  controller.adjust = ({ conditions }) => {
    const ready = conditions.find(({ type }) => type === "Ready")!;
    Object.assign(ready, { status: "False", reason, message: `change ${change}` });
  };
  controller.report(works[(change + Math.floor(change / clusters.length)) % works.length]!);
  controller.adjust = undefined;
}

/** Listing a million works for their heartbeats would take the CPU that the hub is measured on. */
function rememberHeldWorks({ controller }: SimulatedCluster): void {
  const { heldWorks, receiveWork } = controller;
  let held: ReturnType<typeof heldWorks> | undefined;
  controller.heldWorks = () => {
    held ??= heldWorks();
    return held;
  };
  controller.receiveWork = (...delivery) => {
    held = undefined;
    return receiveWork(...delivery);
  };
}

const commands = {
  async join(config: string, names: string[]): Promise<void> {
    const admin = connect(await loadConfig(config));
    clusters.push(...(await pLimit(8).map(names, (name) => startSimulatedCluster(admin, name))));
    admin.close();
    for (const cluster of clusters) rememberHeldWorks(cluster);
  },

  /** From now on a preview has each changed object before and after, as an agent's does. */
  async previewWithDiffs(): Promise<void> {
    const manifestsOf = (bundle?: Uint8Array): Uint8Array[] =>
      (bundle && unpackBundle(bundle).workload?.manifests) ?? [];
    for (const { controller } of clusters) {
      const bundles = new Map<string, Uint8Array>();
      const { preview } = controller;
      controller.observe = ({ head, bundle }) => bundle && bundles.set(head.name, bundle);
      controller.preview = async (name, bundle, redacted) => {
        const answer = await preview(name, bundle, redacted);
        const [held, given] = [manifestsOf(bundles.get(name)), manifestsOf(bundle)];
        for (const [index, change] of answer.changes.entries()) {
          const [before, after] = [held[index], given[index]!];
          if (before && Buffer.compare(before, after) === 0) change.action = "unchanged";
          else Object.assign(change, { after }, before && { before, action: "update" });
        }
        return answer;
      };
    }
  },

  lengthenTimeouts: async (factor: number): Promise<void> => lengthenTimeouts(factor),

  connected: async (): Promise<number> => clusters.filter(({ link }) => link.connected()).length,

  /** The transfers that have reached an agent so far. */
  delivered: async (): Promise<number> =>
    clusters.reduce((sum, { link }) => sum + link.counters().delivered, 0),

  /** Until `stopChanges`. */
  async startChanges(works: string[], perSecond: number): Promise<void> {
    const [start, before] = [performance.now(), changes];
    changing = setInterval(() => {
      while (changes - before < ((performance.now() - start) / 1000) * perSecond) changeStatus(works);
    }, 5);
  },

  stopChanges: async (): Promise<void> => clearInterval(changing),

  /** Every second cluster attaches to this replica instead. */
  async moveHalfTo(hub: string): Promise<void> {
    const moving = clusters.filter((_cluster, index) => index % 2 === 1);
    await pLimit(8).map(moving, (cluster) => cluster.restart(hub));
  },
};

export type Commands = typeof commands;

// A failure ends this process, which fails the call.
process.on("message", async ({ command, args }: { command: keyof Commands; args: [any, any, any] }) => {
  process.send?.({ answer: await (commands[command] as (...args: unknown[]) => Promise<unknown>)(...args) });
});
process.on("disconnect", () => process.exit());
