import { messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { extended } from "../../shared/base/extended.js";
import { isObject, type JsonObject, textAt } from "../../shared/base/json.js";
import { corePath } from "../kube/address.js";
import { isRefusedByPolicy } from "../kube/api-error.js";
import type { KubeClient, KubeRequest } from "../kube/client.js";
import { shortDigest } from "../kube/digest.js";
import { acceptMetadata, nameOf, resourceVersionOf } from "../kube/metadata.js";
import { type KubeResponse, statusMessage, succeeded } from "../kube/response.js";
import { listAll } from "../kube/watch.js";
import { StateRefusedError } from "./saver.js";
import {
  decodeRecords,
  encodeChunk,
  encodeRecord,
  type Parts,
  type StoredRecord,
  stateLabel,
} from "./secret-format.js";

export interface SecretStore {
  /** Every record, by its Secret's name. Also deletes the chunks that no record uses. */
  load(): Promise<Map<string, Parts>>;
  save(name: string, parts: Parts): Promise<void>;
  remove(name: string): Promise<void>;
  /** The resourceVersion of each Secret as it was last read or written. */
  versions: ReadonlyMap<string, string>;
  /**
   * Checks that a Secret is as we wrote it. If not, returns the record to save again, or suspends the store if
   * the Secret shows a restore. With the version of a watch event, it does nothing unless that is news.
   */
  verify(name: string, eventVersion?: number): Promise<string | undefined>;
  /** Suspends the store if any Secret is older than we wrote it. A write to an unchanged one would show nothing. */
  lookForRestore(): Promise<void>;
  /** Refuses every write until `resume`: etcd was restored, and the records in it must be read first. */
  suspend(): void;
  suspended(): boolean;
  /** The listener is called when the store is suspended. */
  onRestored(listener: () => void): void;
  /** Every record, and the names of those that are missing or not as we wrote them. */
  reload(): Promise<{ records: Map<string, Parts>; changed: Set<string> }>;
  resume(): void;
}

/** The Lease, which keeps a former leader from overwriting its successor's state. */
interface Fence {
  writable(): boolean;
  confirm(): Promise<boolean>;
}

/** Covers only what the agent needs in a Secret, as others may add labels and annotations. */
function contentDigest(secret: JsonObject): string {
  const data = Object.entries(isObject(secret.data) ? secret.data : {}).map((pair) => pair.join(" "));
  return shortDigest([textAt(secret, "metadata", "labels", stateLabel), ...data.sort()].join("\n"));
}

function partsOf(records: Map<string, StoredRecord>): Map<string, Parts> {
  return new Map([...records].map(([name, { parts }]) => [name, parts]));
}

/** Records in Secrets. A record changes in one write, after its chunks, so a crash never leaves half of one. */
export function createSecretStore(client: KubeClient, namespace: string, fence: Fence): SecretStore {
  const collection = corePath("secrets", namespace);
  const versions = new Map<string, string>();
  const digests = new Map<string, string>();
  /** By record, the chunks that are known to be stored. */
  const storedChunks = new Map<string, Set<string>>();
  const writing = new Map<string, Promise<unknown>>();
  let suspended = false;
  let restored = (): void => undefined;
  const headers = acceptMetadata("object");
  const send = (request: KubeRequest): Promise<KubeResponse> =>
    client.send(extended(request, { headers, allowed: () => !suspended && fence.writable() }));

  function suspend(): void {
    if (suspended) return;
    suspended = true;
    restored();
  }

  function remember(name: string, version: string, secret: JsonObject): void {
    versions.set(name, version);
    digests.set(name, contentDigest(secret));
  }

  function forget(name: string): void {
    versions.delete(name);
    digests.delete(name);
  }

  const isOlder = (name: string, secret: JsonObject): boolean =>
    Number(resourceVersionOf(secret)) < Number(versions.get(name));

  /** A write's watch event may arrive before its response, so `verify` waits for the writes in `writing`. */
  function tracked(name: string, write: Promise<void>): Promise<void> {
    const over: Promise<unknown> = write
      .catch(messageOf)
      .then(() => writing.get(name) === over && writing.delete(name));
    writing.set(name, over);
    return write;
  }

  function failure(what: string, response: KubeResponse): SpokeworkError {
    const cause = statusMessage(response).slice(0, 500);
    const message = `cannot ${what} the agent's state in namespace ${namespace}: ${cause}`;
    return isRefusedByPolicy(response)
      ? new StateRefusedError(message)
      : new SpokeworkError("Unavailable", message);
  }

  /** Writes on the version that we know. After a conflict, it tries again only if it can still renew the Lease. */
  async function fenced(
    name: string,
    attempt: (resourceVersion?: string) => Promise<KubeResponse>,
  ): Promise<KubeResponse> {
    const first = await attempt(versions.get(name));
    if ((first.code !== 409 && first.code !== 404) || !(await fence.confirm())) return first;
    const fresh = await send({ method: "GET", path: `${collection}/${name}` });
    if (!succeeded(fresh) && fresh.code !== 404) return fresh;
    if (succeeded(fresh) && isOlder(name, fresh.body)) suspend();
    return attempt(succeeded(fresh) ? resourceVersionOf(fresh.body) : undefined);
  }

  const put = (name: string, data: JsonObject): Promise<void> => tracked(name, putNow(name, data));
  const drop = (name: string): Promise<void> => tracked(name, dropNow(name));

  async function putNow(name: string, data: JsonObject): Promise<void> {
    const labels = { [stateLabel]: "true" };
    const response = await fenced(name, (resourceVersion) => {
      const metadata = { name, labels, ...(resourceVersion && { resourceVersion }) };
      const body = { apiVersion: "v1", kind: "Secret", metadata, data };
      return send(
        resourceVersion
          ? { method: "PUT", path: `${collection}/${name}`, body }
          : { method: "POST", path: collection, body },
      );
    });
    if (!succeeded(response)) throw failure("write", response);
    remember(name, resourceVersionOf(response.body), { metadata: { labels }, data });
  }

  async function dropNow(name: string): Promise<void> {
    const response = await fenced(name, async (resourceVersion) => {
      const body: JsonObject = resourceVersion ? { preconditions: { resourceVersion } } : {};
      const answer = await send({ method: "DELETE", path: `${collection}/${name}`, body });
      return answer.code === 404 ? { ...answer, code: 200 } : answer;
    });
    if (!succeeded(response)) throw failure("delete", response);
    forget(name);
  }

  async function dropChunks(name: string, keep: readonly string[]): Promise<void> {
    const stored = storedChunks.get(name);
    for (const chunk of stored ?? []) {
      if (keep.includes(chunk)) continue;
      // Forget it first: if the response is lost, the chunk may be gone, and must not be reused.
      stored?.delete(chunk);
      // One that stays behind is collected at the next start.
      await drop(chunk).catch(messageOf);
    }
    if (stored?.size === 0) storedChunks.delete(name);
  }

  /** Reads every Secret, and makes what it finds the known state. */
  async function readAll(): Promise<Map<string, StoredRecord>> {
    const secrets = new Map<string, JsonObject>();
    const query = { labelSelector: stateLabel, limit: "40" };
    const listed = await listAll(client.send, { path: collection, query }, (secret) =>
      secrets.set(nameOf(secret), secret),
    );
    if (!succeeded(listed)) throw failure("read", listed);
    const records = decodeRecords(secrets);
    for (const map of [versions, digests, storedChunks]) map.clear();
    for (const [name, secret] of secrets) remember(name, resourceVersionOf(secret), secret);
    for (const [name, { chunks }] of records) if (chunks.length > 0) storedChunks.set(name, new Set(chunks));
    return records;
  }

  /** The record that a damaged Secret belongs to. If that is a chunk, the next save writes it again. */
  function ownerOfLost(name: string): string {
    for (const [record, chunks] of storedChunks) if (chunks.delete(name)) return record;
    return name;
  }

  return {
    versions,
    suspend,
    suspended: () => suspended,
    onRestored(listener) {
      restored = listener;
    },
    resume() {
      suspended = false;
    },

    async lookForRestore() {
      const request = {
        path: collection,
        query: { labelSelector: stateLabel },
        headers: acceptMetadata("list"),
      };
      // A write that ends during the list is newer than the list shows.
      const written = new Map(versions);
      await listAll(client.send, request, (secret) => {
        if (Number(resourceVersionOf(secret)) < Number(written.get(nameOf(secret)))) suspend();
      });
    },

    async reload() {
      await Promise.all(writing.values());
      const before = new Map(digests);
      const chunksBefore = [...storedChunks].map(([record, chunks]) => [record, [...chunks]] as const);
      const records = await readAll();
      const changed = [
        ...[...before.keys(), ...digests.keys()].filter((name) => before.get(name) !== digests.get(name)),
        ...chunksBefore.flatMap(([record, chunks]) =>
          chunks.every((chunk) => storedChunks.get(record)?.has(chunk)) ? [] : record,
        ),
      ];
      return { records: partsOf(records), changed: new Set(changed) };
    },

    async verify(name, eventVersion) {
      for (;;) {
        while (writing.has(name)) await writing.get(name);
        const known = versions.get(name);
        if (suspended || (eventVersion !== undefined && !(eventVersion > Number(known)))) return undefined;
        const found = await client.send({ method: "GET", path: `${collection}/${name}` });
        if (!succeeded(found) && found.code !== 404) throw failure("read", found);
        if (suspended || writing.has(name) || versions.get(name) !== known) continue;
        if (found.code === 404) {
          forget(name);
          return known && ownerOfLost(name);
        }
        // A Secret that was deleted, or an earlier version of one, is back.
        if (!known || isOlder(name, found.body)) return void suspend();
        versions.set(name, resourceVersionOf(found.body));
        return contentDigest(found.body) === digests.get(name) ? undefined : ownerOfLost(name);
      }
    },

    async load() {
      const records = await readAll();
      const inUse = new Set([...records].flatMap(([name, { chunks }]) => [name, ...chunks]));
      for (const name of [...versions.keys()]) if (!inUse.has(name)) await drop(name).catch(messageOf);
      return partsOf(records);
    },

    async save(name, parts) {
      const { data, chunks } = encodeRecord(name, parts);
      for (const [chunk, bytes] of chunks) {
        if (storedChunks.get(name)?.has(chunk)) continue;
        await put(chunk, encodeChunk(bytes));
        storedChunks.set(name, (storedChunks.get(name) ?? new Set<string>()).add(chunk));
      }
      await put(name, data);
      await dropChunks(name, [...chunks.keys()]);
    },

    async remove(name) {
      await drop(name);
      await dropChunks(name, []);
    },
  };
}
