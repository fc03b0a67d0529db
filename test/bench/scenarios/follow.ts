import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { stringify } from "yaml";
import { isTrue } from "../../../client/index.js";
import { eventually } from "../../support/eventually.js";
import { startFollower } from "../../support/follower.js";
import { serveRepository, TestRepository } from "../../support/git.js";
import { operatorWrites } from "../../support/store-writes.js";
import { eventTimer } from "../event-timer.js";
import { cpuSeconds, memoryOf, range, rotated } from "../measure.js";
import type { Run } from "../scenario.js";
import { cluster, configMaps, succeeded, withSpoke } from "../spoke.js";

/** Lets the follower and the agent finish, so that neither way runs in the other's wake. */
const restMs = 500;

/** A work of three objects, with new content each time. */
function documentOf(name: string): string {
  const spec = { workload: { manifests: configMaps(name, 3) } };
  return stringify({
    apiVersion: "spokework.dev/v1",
    kind: "ManifestWork",
    metadata: { name, namespace: cluster },
    spec,
  });
}

/** A commit that changes one of 500 documents, over HTTP with a password, against `apply -f` of one such file. */
export function follow(run: Run): Promise<void> {
  return withSpoke(run, async (spoke) => {
    const names = range(run.size(500, 5)).map((index) => `work-${index}`);
    const repository = new TestRepository(join(spoke.dir, "remote"));
    repository.commit(Object.fromEntries(names.map((name) => [`fleet/${name}.yaml`, documentOf(name)])));
    const server = await serveRepository(repository, "ci:password");
    const flags = ["--path=fleet", "--applyset=bench", "--interval=1h"];
    const env = {
      SPOKEWORK_CONFIG: spoke.config,
      SPOKEWORK_REPO: server.url.replace("//", "//ci:password@"),
    };
    const follower = await startFollower(spoke.dir, flags, env);
    const stop = new AbortController();
    try {
      await eventually(
        async () => (await spoke.client.applySets.get("bench")).revision === repository.head(),
      );
      for (const name of names) await spoke.client.wait({ cluster, name }, { timeoutMs: 300_000 });
      const file = join(spoke.dir, "direct.yaml");
      const applyFile = async () => succeeded(await spoke.cli(["apply", "-f", file]));
      writeFileSync(file, documentOf("direct"));
      await applyFile();

      // Both ways end at the same event, so the command's own ending does not count against it.
      const timer = eventTimer(spoke.client.watch({ cluster }, { summary: true, signal: stop.signal }));
      async function untilApplied(name: string, action: () => Promise<unknown>): Promise<number> {
        const { generation } = await spoke.client.get({ cluster, name });
        await delay(restMs);
        return timer.after(
          action,
          (event) =>
            event.type === "changed" &&
            event.value.name === name &&
            event.value.generation > generation &&
            isTrue(event.value.status?.conditions, "Applied"),
        );
      }
      const ways = {
        direct() {
          writeFileSync(file, documentOf("direct"));
          return untilApplied("direct", applyFile);
        },
        commit(name: string) {
          repository.commit({ [`fleet/${name}.yaml`]: documentOf(name) });
          return untilApplied(name, follower.wake);
        },
      };
      const times: Record<keyof typeof ways, number[]> = { direct: [], commit: [] };
      for (const round of range(run.size(15, 1))) {
        for (const way of rotated(["direct", "commit"] as const, round))
          times[way].push(await ways[way](names[(round * 37) % names.length]!));
      }
      run.recordRounds("One file: apply -f, with its start, until Applied", times.direct, "ms");
      run.recordRounds("One of 500 documents: from the webhook until Applied", times.commit, "ms");
      const ratios = times.commit.map((time, round) => time / times.direct[round]!);
      run.recordRounds("A commit against applying its one file", ratios, "x", 3);

      await follower.poll();
      const cpu = (): number => cpuSeconds(follower.pid) + cpuSeconds(follower.pid, true);
      const before = { writes: await operatorWrites(spoke), polls: await follower.polls(), cpu: cpu() };
      for (const _round of range(run.size(5, 1))) await follower.poll();
      const polls = (await follower.polls()) - before.polls;
      run.record("Idle polls: writes to the store", (await operatorWrites(spoke)) - before.writes, "", 0);
      run.record("An idle poll: CPU of the follower and git", ((cpu() - before.cpu) * 1000) / polls, "ms");
      run.record("The follower's peak memory", memoryOf(follower.pid).peak, "MB");
    } finally {
      stop.abort();
      await follower.stop();
      server.close();
    }
  });
}
