import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { probe } from "../../cli/local/http.js";
import type { Work } from "../../client/index.js";
import { sleep } from "../../shared/base/backoff.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { runKey } from "./hooks.js";
import { hooksOf, planted, runsOnce } from "./manifests.js";
import { checkShownReady } from "./readiness.js";
import { type ClientRecord, stepLabel, type Violation, workIn } from "./record.js";
import type { Run } from "./workload.js";

const spellings = [planted, btoa(planted), [...Buffer.from(planted)].join(" ")];

export function secretsIn(where: string, text: string): Violation[] {
  const at = Math.max(...spellings.map((spelling) => text.indexOf(spelling)));
  return at < 0
    ? []
    : [{ check: "no secret shown", text: `${where}: ${text.slice(Math.max(0, at - 120), at + 40)}` }];
}

function noteRuns({ shownRun }: ClientRecord, { cluster, status }: Work): void {
  for (const { resourceMeta, uid } of status?.resourceStatus?.manifests ?? []) {
    const key = `${cluster}/${resourceMeta!.name}`;
    if (uid && runsOnce(resourceMeta!.name) && !shownRun.has(key)) shownRun.set(key, Date.now());
  }
}

function noteHookRuns(record: ClientRecord, { cluster, name, labels, generation, status }: Work): void {
  // A work that the store has lost is shown without its labels.
  if (!labels[stepLabel] || status?.observedGeneration !== generation) return;
  for (const { resourceMeta, state } of status.resourceStatus?.hooks ?? []) {
    const { objects } = workIn(record, cluster, name).intents[Number(labels[stepLabel])]!;
    const key = runKey(cluster, resourceMeta!.name, hooksOf(objects).get(resourceMeta!.name));
    if (/Running|Succeeded/.test(state) && !record.shownRun.has(key)) record.shownRun.set(key, Date.now());
  }
}

/** Checks every status that a watch is sent, until the system stops. */
export async function watchStatuses({ system, record, show }: Run): Promise<void> {
  const { signal } = system.site;
  const bigints = (_key: string, value: unknown): unknown => (typeof value === "bigint" ? `${value}` : value);
  for (; !signal.aborted; await sleep(500, signal)) {
    try {
      for await (const event of system.hubs[0]!.client.watch({}, { signal, waitForHub: true })) {
        show(JSON.stringify(event, bigints));
        if (event.type !== "changed") continue;
        noteRuns(record, event.value);
        noteHookRuns(record, event.value);
        record.violations.push(...checkShownReady(record, event.value));
      }
    } catch (error) {
      if (!(error instanceof SpokeworkError || signal.aborted))
        record.violations.push({ check: "no crash", text: `the watch of statuses: ${inspect(error)}` });
      show(inspect(error));
    }
  }
}

function filesIn(dir: string): string[] {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
}

/** Searches the logs, the metrics, the client's errors and the store's files for Secret values and stack traces. */
export async function checkOutputs({ system, record }: Run): Promise<Violation[]> {
  const { site, hubs, spokes, nats } = system;
  const found = secretsIn("an error", record.timeline.map(({ text }) => text).join("\n"));
  for (const name of readdirSync(join(site.dir, "logs")).filter((file) => /^(hub|agent)-/.test(file))) {
    const log = readFileSync(join(site.dir, "logs", name), "utf8");
    const crash = /^.*\n {4}at .*$|^FATAL ERROR.*/m.exec(log);
    if (crash) found.push({ check: "no crash", text: `${name}: ${crash[0]}` });
    found.push(...secretsIn(name, log));
  }
  for (const { name, http } of [...hubs, ...spokes.flatMap(({ agents }) => agents)])
    found.push(...secretsIn(`the metrics of ${name}`, (await probe(`${http}/metrics`)) ?? ""));
  for (const file of nats.names.flatMap((name) => filesIn(join(site.dir, name)))) {
    try {
      found.push(...secretsIn(file, readFileSync(file, "latin1")));
    } catch (error) {
      // NATS is running, and removes files as it goes.
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    }
  }
  return found;
}
