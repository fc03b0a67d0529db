import { open } from "node:fs/promises";
import { join } from "node:path";
import { writePrivate } from "../../cli/local/private-file.js";
import { formatConfig, loadConfig } from "../../client/calls/config.js";
import { createClient } from "../../client/index.js";
import { openBackup } from "../../hub/admin/backup-file.js";
import { type HubKeys, loadKeys } from "../../hub/identity/keys.js";
import { sleep } from "../../shared/base/backoff.js";
import { acceptsAdminFrom, storedUnder } from "../support/old-keys.js";
import { spokework } from "../support/spokework.js";
import { type FaultKinds, persistently } from "./fault.js";
import type { Random } from "./random.js";
import { note } from "./record.js";
import { backUp } from "./store-faults.js";
import { leaderOf, type Spoke } from "./system.js";
import type { Run } from "./workload.js";

/** Long enough for the workload to put works on the cluster that is about to go offline. */
const warmUpMs = 8000;

/** Kills each hub, and the leading agent of a cluster that stays connected, at some point of what follows. */
async function crashes({ system, record }: Run, online: Spoke, random: Random): Promise<void> {
  const names = [...system.hubs.map(({ name }) => name), leaderOf(online).name];
  await Promise.all(
    names.map(async (name) => {
      await sleep(random.between(500, 6000));
      note(record, `FAULT killed ${name}`);
      await system.site.server(name).kill("SIGKILL");
    }),
  );
}

/** The manual's steps, with its commands. */
async function rotate(run: Run, online: Spoke, random: Random): Promise<void> {
  const { system, record } = run;
  const { site, keysDir, hubs } = system;
  const config = join(site.dir, "rotation.yaml");
  writePrivate(config, formatConfig(hubs[0]!.endpoint));
  const until = (expected: RegExp, ...args: string[]): Promise<void> =>
    persistently(run, async () => {
      const { code, stdout, stderr } = await spokework(["--config", config, ...args]);
      if (code !== 0 || !expected.test(stdout + stderr)) throw new Error(`${args}: ${stdout}${stderr}`);
      note(record, `${args.join(" ")}: ${expected.source}`);
    });

  await until(/is started/, "rotation", "start", "--keys", keysDir);
  for (const name of system.nats.names) await site.server(name).kill("SIGHUP");
  await crashes(run, online, random.fork("start"));
  await until(/now has the hub's new CA/, "credential", "renew");
  const renewed = await loadConfig(config);
  for (const hub of hubs) {
    hub.endpoint = { ...renewed, address: hub.endpoint.address };
    hub.client = await createClient(hub.endpoint);
    site.signal.addEventListener("abort", hub.client.close);
  }
  await until(/is finished in/, "rotation", "finish", "--keys", keysDir);
  await crashes(run, online, random.fork("finish"));
  await until(/Rotation \d+ is finished\./, "rotation", "status");
}

async function checkOldKeys(run: Run, oldKeys: HubKeys, oldBackup: string): Promise<void> {
  const { system } = run;
  const opened = await persistently(run, () => storedUnder(oldKeys, system));
  for (const { name, endpoint } of system.hubs)
    if (await persistently(run, () => acceptsAdminFrom(oldKeys, endpoint.address))) opened.push(name);
  if (opened.length > 0) throw new Error(`the old keys still open ${opened.join(", ")}`);
  const file = await open(oldBackup);
  await openBackup(await loadKeys(system.keysDir), file, oldBackup).finally(() => file.close());
}

/** Not among the default faults: `--rotation` runs it alone. No new token is made, so none can be used. */
export const rotationFaults: FaultKinds = {
  "key rotation": (run, random) => {
    const { system } = run;
    const [offline, online] = random.shuffled(system.spokes) as [Spoke, Spoke];
    async function inject(): Promise<boolean> {
      await sleep(warmUpMs);
      const [oldKeys, oldBackup] = [await loadKeys(system.keysDir), await backUp(system)];
      offline.grpcLink.set("cut");
      await rotate(run, online, random);
      await checkOldKeys(run, oldKeys, oldBackup);
      offline.grpcLink.set("whole");
      return true;
    }
    return { target: `with ${offline.name} offline`, needs: ["keys"], inject };
  },
};
