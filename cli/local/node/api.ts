import { createKubeClient, type KubeRequest } from "../../../agent/kube/client.js";
import { succeeded } from "../../../agent/kube/response.js";
import { watchCollection } from "../../../agent/kube/watch.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { type JsonObject, textAt } from "../../../shared/base/json.js";
import type { Login } from "../kubeconfig.js";
import type { Metadata } from "./objects.js";

export interface Write {
  method: Exclude<KubeRequest["method"], "GET">;
  path: string;
  /** For PATCH, a merge patch. */
  body: JsonObject;
}

export interface Collection<Item> {
  /** By UID. */
  items: Map<string, Item>;
  /** False until the first list is complete. */
  listed: boolean;
}

export interface NodeApi {
  get(path: string): Promise<JsonObject | undefined>;
  /** False if the object exists already, has changed or has gone. Its watch then brings the news. */
  write(write: Write): Promise<boolean>;
  /** Keeps a copy of a collection, and calls `changed` with the UID of each object that changes or goes. */
  watch<Item extends { metadata: Metadata }>(
    path: string,
    changed: (uid: string) => void,
    selector?: Record<string, string>,
  ): Collection<Item>;
}

/** The simulated node's access to its API server, until the signal aborts. */
export async function connect({ server, ca, token }: Login, signal: AbortSignal): Promise<NodeApi> {
  const access = { server, tls: { ca }, headers: { authorization: `Bearer ${token}` }, lastsMs: Infinity };
  const client = await createKubeClient(async () => access, "simulated-node");
  signal.addEventListener("abort", () => client.close());

  async function send(request: KubeRequest): Promise<JsonObject | undefined> {
    const response = await client.send({ ...request, signal });
    if (succeeded(response)) return response.body;
    if (response.code === 404 || response.code === 409) return undefined;
    const cause = textAt(response.body, "message");
    throw new SpokeworkError("Unavailable", `${request.method} ${server}${request.path} failed: ${cause}`);
  }

  function watch<Item>(path: string, changed: (uid: string) => void, selector = {}): Collection<Item> {
    const collection: Collection<Item> = { items: new Map(), listed: false };
    const uidOf = (object: JsonObject): string => textAt(object, "metadata", "uid");
    function listing(): { item(object: JsonObject): void; complete(): void } {
      const items = new Map<string, Item>();
      return {
        item: (object) => items.set(uidOf(object), object as Item),
        complete() {
          const uids = new Set([...collection.items.keys(), ...items.keys()]);
          Object.assign(collection, { items, listed: true });
          for (const uid of uids) changed(uid);
        },
      };
    }
    function update(object: JsonObject, deleted: boolean): void {
      if (deleted) collection.items.delete(uidOf(object));
      else collection.items.set(uidOf(object), object as Item);
      changed(uidOf(object));
    }
    // A failed watch is retried, and `dev` itself tells the user when an API server is down.
    void watchCollection(
      client,
      path,
      selector,
      { listing, changed: update, failed: () => undefined },
      signal,
    );
    return collection;
  }

  return {
    get: (path) => send({ method: "GET", path }),
    async write(write) {
      const headers =
        write.method === "PATCH" ? { "content-type": "application/merge-patch+json" } : undefined;
      return (await send({ ...write, headers })) !== undefined;
    },
    watch,
  };
}
