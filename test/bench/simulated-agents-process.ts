// The simulated clusters, in a process of their own, so that their work delays no measuring client.
import { setTimeout as delay } from "node:timers/promises";
import pLimit from "p-limit";
import { loadConfig } from "../../client/calls/config.js";
import { connect } from "../../shared/grpc/connect.js";
import { keepNewObjectsYoung } from "../../shared/process/v8-flags.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { type SimulatedCluster, startSimulatedCluster } from "../support/simulated-cluster.js";

keepNewObjectsYoung();
const clusters: SimulatedCluster[] = [];

const commands = {
  async join(config: string, names: string[]): Promise<void> {
    const admin = connect(await loadConfig(config));
    clusters.push(...(await pLimit(8).map(names, (name) => startSimulatedCluster(admin, name))));
    admin.close();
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

  connected: async (): Promise<number> => clusters.filter(({ link }) => link.connected()).length,

  /** The transfers that have reached an agent so far. */
  delivered: async (): Promise<number> =>
    clusters.reduce((sum, { link }) => sum + link.counters().delivered, 0),

  /** Each change makes one work on one cluster not Ready, a different work each time. One in ten has failed. */
  async changeStatuses(works: string[], perSecond: number, seconds: number): Promise<void> {
    const start = performance.now();
    for (let done = 0; done < perSecond * seconds; await delay(5)) {
      const due = Math.min(seconds, (performance.now() - start) / 1000) * perSecond;
      for (; done < due; done++) {
        const { controller } = clusters[done % clusters.length]!;
        const message = `change ${done}`;
        const reason = done % 10 === 0 ? "Failed" : "InProgress";
        controller.adjust = ({ conditions }) => {
          Object.assign(conditions.find(({ type }) => type === "Ready")!, {
            status: "False",
            reason,
            message,
          });
        };
        controller.report(works[(done + Math.floor(done / clusters.length)) % works.length]!);
        controller.adjust = undefined;
      }
    }
  },
};

export type Commands = typeof commands;

// A failure ends this process, which fails the call.
process.on("message", async ({ command, args }: { command: keyof Commands; args: [any, any, any] }) => {
  process.send?.({ answer: await (commands[command] as (...args: unknown[]) => Promise<unknown>)(...args) });
});
process.on("disconnect", () => process.exit());
