import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import type { Account } from "../environment.js";
import { cpuSeconds, range, rotated } from "../measure.js";
import type { Run } from "../scenario.js";
import { type ConfigMap, cluster, configMaps, spokeServers, succeeded, withSpoke } from "../spoke.js";

const ways = ["floor", "Spokework", "kubectl"] as const;
/** Long enough for the agent's last state writes, so that they are counted and slow nobody else down. */
const restMs = 1000;

function workDocument(manifests: ConfigMap[]): object {
  const metadata = { name: manifests[0]!.metadata.name, namespace: cluster };
  return {
    apiVersion: "spokework.dev/v1",
    kind: "ManifestWork",
    metadata,
    spec: { workload: { manifests } },
  };
}

/** 200 works of 10 objects in one YAML file, from the start of `spokework apply --wait` to its end. */
export function burst(run: Run): Promise<void> {
  return withSpoke(run, async (spoke) => {
    const count = run.size(200, 3);
    const file = join(spoke.dir, "input.yaml");
    const accounts = { floor: [] as Account[], Spokework: [] as Account[], kubectl: [] as Account[] };
    const requests: number[] = [];
    await spoke.floor(configMaps("warm", count));

    for (const round of range(run.size(5, 1))) {
      // kubectl takes longer than the rest together, and three rounds show that.
      for (const way of rotated(round < run.size(3, 1) ? ways : ways.slice(0, 2), round)) {
        const works = range(count).map((index) => configMaps(`${way.toLowerCase()}-${round}-${index}`, 10));
        const documents = way === "Spokework" ? works.map(workDocument) : works.flat();
        writeFileSync(file, documents.map((document) => stringify(document)).join("---\n"));
        const actions = {
          floor: () => spoke.floor(works.flat()),
          kubectl: () => spoke.kube.kubectl(["apply", "--server-side", "-f", file]).then(succeeded),
          Spokework: () => spoke.cli(["apply", "-f", file, "--wait", "--timeout", "5m"]).then(succeeded),
        };
        const requestsBefore = await spoke.requests();
        const clientBefore = cpuSeconds(process.pid, way !== "floor");
        const account = await spoke.account(spokeServers, actions[way], restMs);
        account.cpu.client = cpuSeconds(process.pid, way !== "floor") - clientBefore;
        accounts[way].push(account);
        if (way === "Spokework") requests.push((await spoke.requests()) - requestsBefore);
      }
    }

    const overFloor = (way: (typeof ways)[number]): number[] =>
      accounts[way].map(({ seconds }, round) => seconds / accounts.floor[round]!.seconds);
    for (const way of ways)
      run.recordRounds(
        `200 works: ${way}`,
        accounts[way].map(({ seconds }) => seconds),
        "s",
      );
    run.recordRounds("200 works: kubectl over the floor", overFloor("kubectl"), "x");
    run.recordRounds("200 works: Spokework over the floor", overFloor("Spokework"), "x", 1.8);
    run.recordRounds("200 works: the agent's API requests", requests, "", 2150);
    for (const way of ["floor", "Spokework"] as const) {
      for (const server of ["client", ...spokeServers.slice(0, way === "floor" ? 3 : undefined)])
        run.recordRounds(
          `200 works, ${way}: CPU of ${server}`,
          accounts[way].map(({ cpu }) => cpu[server]!),
          "s",
        );
    }
  });
}
