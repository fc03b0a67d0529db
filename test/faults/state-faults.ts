import { X509Certificate } from "node:crypto";
import { shortDigest } from "../../agent/kube/digest.js";
import { ledgerRecord, workRecord } from "../../agent/state/records.js";
import { identityRecord, keyPrefix } from "../../agent/state/secret-format.js";
import { issueClientCertificate } from "../../hub/identity/authority.js";
import { loadKeys } from "../../hub/identity/keys.js";
import { readClaims } from "../../hub/model/claims.js";
import { publicKeyOf } from "../../shared/identity/key-pair.js";
import { recordsIn } from "../support/agent-state.js";
import { type Fault, type FaultKinds, needs, persistently } from "./fault.js";
import { erase, request } from "./outsider.js";
import type { Random } from "./random.js";
import type { Spoke, System } from "./system.js";
import type { Run } from "./workload.js";

const secretsOf = ({ name }: Spoke): string => `/api/v1/namespaces/agent-${name}/secrets`;

/** A running agent would only write its state again. */
async function whileDown({ site }: System, { agents }: Spoke, act: () => Promise<boolean>): Promise<boolean> {
  for (const { name } of agents) await site.server(name).hold("SIGKILL");
  const done = await act();
  for (const { name } of agents) site.server(name).release();
  return done;
}

/** Flips one bit in each value, or cuts it short. The format is left, as a higher one rightly stops the agent. */
function damaged(
  { format: _format, ...data }: Record<string, string>,
  random: Random,
): [key: string, text: string] {
  const spoil = (text: string): string => {
    const bytes = Buffer.from(text, "base64");
    const at = random.between(0, Math.max(0, bytes.length - 1));
    bytes[at]! ^= 1 << random.between(0, 7);
    return bytes.toString("base64", 0, random.chance(0.5) ? at : undefined);
  };
  const spoilt = random.pick(Object.keys(data));
  return [spoilt, spoil(data[spoilt]!)];
}

/** `spoil` returns the key that it has damaged, or nothing if the whole Secret is gone. */
function loseState(
  run: Run,
  random: Random,
  spoil: (path: string, secret: any) => Promise<string | undefined>,
): Fault {
  const { system, record } = run;
  const spoke = random.pick(system.spokes);
  const work = random.pick(["w1", "w2", "w3", "set", "staged", "hooked"]);
  const target = random.pick([
    workRecord(work),
    workRecord(work),
    "spokework-work-",
    ledgerRecord,
    identityRecord,
  ]);
  // Creation times are in whole seconds.
  const from = Date.now() - 1000;
  async function inject(): Promise<boolean> {
    run.backup = undefined;
    if (target === identityRecord)
      await persistently(run, () => system.newToken(spoke.name, random.pick(system.hubs).client));
    return whileDown(system, spoke, async () => {
      const { body } = await persistently(run, () => request(system, "GET", secretsOf(spoke)));
      const copies = recordsIn(body.items);
      const names = copies.flatMap((copy) => (copy.record.startsWith(target) ? copy.secret : []));
      const hit = body.items.filter(({ metadata }: any) => names.includes(metadata.name));
      for (const secret of hit) {
        const { name } = secret.metadata;
        const key = await spoil(`${secretsOf(spoke)}/${name}`, secret);
        // A deleted group takes all its works along, and a damaged key only the one that it belongs to.
        for (const copy of copies) {
          if (copy.secret !== name || key?.startsWith(keyPrefix(name, copy.record)) === false) continue;
          const lost = record.works.find((each) => workRecord(each.name) === copy.record);
          if (lost) record.unproven.push({ cluster: spoke.name, work: lost.name, from, to: Date.now() });
        }
      }
      return hit.length > 0;
    });
  }
  const { name } = spoke;
  const needed = [`agents of ${name}`, needs.oneCopy, needs.identity(name), needs.inventory(name)];
  return { target: `${name} ${target}`, needs: needed, inject };
}

/** As if the agent had been away for longer than its certificate lasts. */
async function expireCertificate(system: System, spoke: Spoke): Promise<boolean> {
  const path = `${secretsOf(spoke)}/${identityRecord}`;
  const identity = JSON.parse(atob((await request(system, "GET", path)).body.data.identity));
  const claims = readClaims(new X509Certificate(identity.certificate).subjectAltName)!;
  const [keys, day] = [await loadKeys(system.keysDir), 86_400_000];
  const certificate = await issueClientCertificate(
    keys,
    claims,
    publicKeyOf(identity.key),
    day,
    Date.now() - 2 * day,
  );
  const text = JSON.stringify({ ...identity, certificate });
  const data = { identity: btoa(text), index: btoa(`identity ${shortDigest(text)} 0`) };
  return (await request(system, "PATCH", path, { data })).status === 200;
}

export const stateFaults: FaultKinds = {
  "deleted agent state": (run, random) =>
    loseState(run, random, (path) => erase(run.system, path).then(() => undefined)),
  "damaged agent state": (run, random) =>
    loseState(run, random, async (path, { data }) => {
      const [key, text] = damaged(data, random);
      await request(run.system, "PATCH", path, { data: { [key]: text } });
      return key;
    }),
  "expired certificate": ({ system }, random) => {
    const spoke = random.pick(system.spokes);
    const inject = (): Promise<boolean> => whileDown(system, spoke, () => expireCertificate(system, spoke));
    return { target: spoke.name, needs: [`agents of ${spoke.name}`, needs.identity(spoke.name)], inject };
  },
};
