import { setTimeout as delay } from "node:timers/promises";
import { workRecord } from "../../agent/state/records.js";
import {
  decodeRecords,
  encodeGroup,
  keyPrefix,
  newGroupName,
  type RecordCopy,
} from "../../agent/state/secret-format.js";
import type { Site } from "../../cli/local/site.js";
import type { Client, WorkInput } from "../../client/index.js";
import type { TestCluster } from "./control-plane.js";

export const stateSecrets = "/api/v1/namespaces/spokework-system/secrets";

/** The records in a list of Secrets. */
export function recordsIn(items: any[]): RecordCopy[] {
  return decodeRecords(new Map(items.map((secret) => [secret.metadata.name, secret])));
}

/** Every copy of the work's record, whether in a Secret of its own or in a group. */
export async function storedCopies(cluster: TestCluster, work: string): Promise<RecordCopy[]> {
  const { body } = await cluster.request("GET", stateSecrets);
  return recordsIn(body.items).filter(({ record }) => record === workRecord(work));
}

export async function storedRecord(cluster: TestCluster, work: string): Promise<RecordCopy> {
  const copies = await storedCopies(cluster, work);
  if (copies.length !== 1) throw new Error(`the work ${work} has ${copies.length} records`);
  return copies[0]!;
}

/** Overwrites keys of the work's record. Null removes one. */
export async function editRecord(
  cluster: TestCluster,
  work: string,
  keys: Record<string, Uint8Array | null>,
): Promise<void> {
  const { secret, record } = await storedRecord(cluster, work);
  const data = Object.entries(keys).map(([key, bytes]) => [
    keyPrefix(secret, record) + key,
    bytes && Buffer.from(bytes).toString("base64"),
  ]);
  const { status } = await cluster.request("PATCH", `${stateSecrets}/${secret}`, {
    data: Object.fromEntries(data),
  });
  if (status !== 200) throw new Error(`the edit of ${secret} was answered with ${status}`);
}

/** Deletes the work's record, and no other's. */
export async function loseRecord(cluster: TestCluster, work: string): Promise<void> {
  const { secret, record } = await storedRecord(cluster, work);
  if (secret === record) await cluster.request("DELETE", `${stateSecrets}/${secret}`);
  else await editRecord(cluster, work, { name: null, index: null, state: null, bundle: null });
}

/** Freezes the agent while works are stored, so that they reach it at once and share a Secret. */
export async function deliverTogether(
  site: Site,
  agent: string,
  store: () => Promise<unknown>,
): Promise<void> {
  const pid = site.server(agent).pid()!;
  process.kill(pid, "SIGSTOP");
  try {
    await store();
    // The hub publishes after it has answered.
    await delay(300);
  } finally {
    process.kill(pid, "SIGCONT");
  }
}

/**
 * Creates works on cluster `a` that share a Secret, and returns its name. The agent groups works only by their timing,
 * so their records are moved while it is stopped.
 */
export async function applyAsGroup(
  { site, client }: { site: Site; client: Client },
  cluster: TestCluster,
  works: WorkInput[],
): Promise<string> {
  await Promise.all(works.map((work) => client.apply(work, { wait: true })));
  const agent = site.server("agent-a");
  await agent.hold();
  const copies = await Promise.all(works.map(({ name }) => storedRecord(cluster, name)));
  const { metadata, type } = (await cluster.request("GET", `${stateSecrets}/${copies[0]!.secret}`)).body;
  for (const secret of new Set(copies.map((copy) => copy.secret)))
    await cluster.request("DELETE", `${stateSecrets}/${secret}`);
  const name = newGroupName();
  const data = encodeGroup(name, new Map(copies.map(({ record, keys }) => [record, keys])));
  const group = { metadata: { name, labels: metadata.labels }, type, data };
  const { status } = await cluster.request("POST", stateSecrets, group);
  if (status !== 201) throw new Error(`the creation of ${name} was answered with ${status}`);
  agent.release();
  await agent.ready(site.signal);
  return name;
}
