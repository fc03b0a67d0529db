import { UnknownClusterError } from "../../client/index.js";
import { badInput } from "../../shared/base/errors.js";
import { describeCluster } from "../describe/cluster.js";
import { selectorFlag } from "../flags/selector.js";
import { commandsFor } from "../output/command-lines.js";
import { collect, printList, printOne, printWatch } from "../output/listing.js";
import { plain } from "../output/plain.js";
import { print } from "../output/print.js";
import { waiting } from "../runtime/waiting.js";
import { clusterView } from "../views/cluster.js";
import { requestText } from "../views/outcomes.js";
import type { Verbs } from "./noun.js";

function done(name: string, what: string): void {
  print(plain(`cluster/${name} ${what}`));
}

export const verbs: Verbs = {
  names: async (client, { signal }) =>
    (await collect(client.clusters.list(undefined, { signal }))).map(({ name }) => name),

  async get({ client, name, flags: { selector: text, watch, output } }) {
    if (name && text !== undefined) throw badInput("give a cluster's name or --selector, not both");
    const selector = selectorFlag(text);
    if (watch)
      return printWatch(clusterView, (options) => client.clusters.watch({ name, selector }, options), output);
    if (name) return printOne(clusterView, await client.clusters.get(name), output);
    const none = selector ? "No clusters match." : "No clusters. Add one with: spokework token create NAME";
    await printList(clusterView, await collect(client.clusters.list(selector)), output, none);
  },

  async describe({ client, name, command }) {
    const cluster = await client.clusters.get(name);
    const works = await collect(client.list({ cluster: name }, { summary: true }));
    print(describeCluster(cluster, works, commandsFor(command)));
  },

  async delete({ client, name, flags }) {
    try {
      await client.clusters.delete(name);
    } catch (error) {
      if (flags.ignoreNotFound && error instanceof UnknownClusterError) return;
      throw error;
    }
    done(name, "deleted; its agent is revoked, and its workloads stay");
  },

  async wait({ client, name, flags }) {
    if (!/^(condition=)?connected$/i.test(flags.for ?? "Connected")) {
      throw badInput(`--for ${JSON.stringify(flags.for)}: a cluster can be waited for until it is Connected`);
    }
    await waiting(`cluster ${name}`, flags, (options) => client.clusters.waitUntilConnected(name, options));
    done(name, "is Connected");
  },

  async pause({ client, name, flags }) {
    await waiting(`cluster ${name}`, flags, (options) =>
      client.clusters.pause(name, { ...options, reason: flags.reason }),
    );
    done(name, requestText("pause", flags.wait));
  },

  async resume({ client, name, flags }) {
    await waiting(`cluster ${name}`, flags, (options) => client.clusters.resume(name, options));
    done(name, requestText("resume", flags.wait));
  },
};
