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
import { decodeRecords, type RecordCopy, stateLabel } from "./secret-format.js";

/** Notices that etcd was restored, and stops all writes until the restored state has been read. */
export interface RestoreGuard {
  /** The resourceVersion of each Secret as it was last read or written. */
  versions: ReadonlyMap<string, string>;
  /** Suspends the store if any Secret is older than we wrote it. A write to an unchanged one would show nothing. */
  lookForRestore(): Promise<void>;
  /** Refuses every write until `resume`: etcd was restored, and the records in it must be read first. */
  suspend(): void;
  suspended(): boolean;
  /** The listener is called when the store is suspended. */
  onRestored(listener: () => void): void;
  resume(): void;
}

/** Reads and writes the agent's Secrets. Never write to one Secret twice at once. */
export interface StateSecrets {
  guard: RestoreGuard;
  put(name: string, data: JsonObject): Promise<void>;
  drop(name: string): Promise<void>;
  /** Reads every Secret, and makes that the known state. `changed` names those that differ from what was known. */
  readAll(): Promise<{ copies: RecordCopy[]; changed: Set<string> }>;
  /**
   * Whether a Secret has been deleted or overwritten. If it shows a restore, this suspends the store.
   * With the version of a watch event, it does nothing unless that is news.
   */
  isLost(name: string, eventVersion?: number): Promise<boolean>;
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

export function createStateSecrets(client: KubeClient, namespace: string, fence: Fence): StateSecrets {
  const collection = corePath("secrets", namespace);
  const versions = new Map<string, string>();
  const digests = new Map<string, string>();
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

  /** A write's watch event may arrive before its response, so `isLost` waits for the writes in `writing`. */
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

  async function put(name: string, data: JsonObject): Promise<void> {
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

  async function drop(name: string): Promise<void> {
    const response = await fenced(name, async (resourceVersion) => {
      const body: JsonObject = resourceVersion ? { preconditions: { resourceVersion } } : {};
      const answer = await send({ method: "DELETE", path: `${collection}/${name}`, body });
      return answer.code === 404 ? { ...answer, code: 200 } : answer;
    });
    if (!succeeded(response)) throw failure("delete", response);
    forget(name);
  }

  return {
    guard: {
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
    },
    put: (name, data) => tracked(name, put(name, data)),
    drop: (name) => tracked(name, drop(name)),

    async readAll() {
      const secrets = new Map<string, JsonObject>();
      const query = { labelSelector: stateLabel, limit: "40" };
      const listed = await listAll(client.send, { path: collection, query }, (secret) =>
        secrets.set(nameOf(secret), secret),
      );
      if (!succeeded(listed)) throw failure("read", listed);
      const copies = decodeRecords(secrets);
      const before = new Map(digests);
      for (const map of [versions, digests]) map.clear();
      for (const [name, secret] of secrets) remember(name, resourceVersionOf(secret), secret);
      const names = [...before.keys(), ...digests.keys()];
      return { copies, changed: new Set(names.filter((name) => before.get(name) !== digests.get(name))) };
    },

    async isLost(name, eventVersion) {
      for (;;) {
        while (writing.has(name)) await writing.get(name);
        const known = versions.get(name);
        if (suspended || (eventVersion !== undefined && !(eventVersion > Number(known)))) return false;
        const found = await client.send({ method: "GET", path: `${collection}/${name}` });
        if (!succeeded(found) && found.code !== 404) throw failure("read", found);
        if (suspended || writing.has(name) || versions.get(name) !== known) continue;
        if (found.code === 404) {
          forget(name);
          return known !== undefined;
        }
        // A Secret that was deleted, or an earlier version of one, is back.
        if (!known || isOlder(name, found.body)) {
          suspend();
          return false;
        }
        versions.set(name, resourceVersionOf(found.body));
        return contentDigest(found.body) !== digests.get(name);
      }
    },
  };
}
