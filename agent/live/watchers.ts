import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { type JsonObject, textAt } from "../../shared/base/json.js";
import { apiVersionOf } from "../../shared/work/api-version.js";
import { type Address, collectionPath, isNamespace, objectPath } from "../kube/address.js";
import { apiError } from "../kube/api-error.js";
import type { KubeClient } from "../kube/client.js";
import { nameOf, resourceVersionOf } from "../kube/metadata.js";
import { type Listing, watchCollection } from "../kube/watch.js";
import { liveObject } from "./live-object.js";
import type { Slot, Slots } from "./slots.js";

/** One watch of a collection, and the slots that it keeps up to date. */
export interface Watcher {
  id: string;
  slots: Set<Slot>;
  stop: AbortController;
  /** Resolves at the first list or the first failure, and is undefined from then on. */
  started?: Promise<void>;
  fault?: ResourceError;
  idleTimer?: NodeJS.Timeout;
}

/** The cache's watches. Slots with the same collection and selector share one. */
export interface Watchers {
  add(slot: Slot, scope: Address, selector: Record<string, string>): Watcher;
  /** A watcher that has no slots left stops after `lingerMs`. */
  remove(slot: Slot, watcher: Watcher, lingerMs: number): void;
  stopAll(): void;
  /** Forgets the stopped watchers, so that `add` starts new ones. */
  clear(): void;
}

export interface WatchOptions {
  client: KubeClient;
  /** The agent may not list across namespaces, so each gets watches of its own. */
  perNamespace: boolean;
  /** A watch has found that its kind is no longer served. */
  kindGone(address: Address): void;
}

export function watcherId(scope: Address, selector: Record<string, string>): string {
  return `${collectionPath(scope)}?${JSON.stringify(selector)}`;
}

const versionOf = (object: JsonObject): number => Number(resourceVersionOf(object));

export function createWatchers(
  slots: Slots<Slot>,
  { client, perNamespace, kindGone }: WatchOptions,
): Watchers {
  const watchers = new Map<string, Watcher>();

  function start(watcher: Watcher, scope: Address, selector: Record<string, string>): void {
    const { signal } = watcher.stop;
    const byLabel = "labelSelector" in selector;
    // An object that leaves a watch by label may only have lost the label.
    const gone = byLabel ? undefined : null;
    const typeMeta = { apiVersion: apiVersionOf(scope), kind: scope.kind };
    let everListed = false;
    let resolveStarted = (): void => undefined;
    watcher.started = new Promise((resolve) => {
      resolveStarted = resolve;
    });
    signal.addEventListener("abort", resolveStarted);

    function slotOf(object: JsonObject): Slot | undefined {
      const namespace = textAt(object, "metadata", "namespace");
      return slots.byPath.get(objectPath({ ...scope, namespace, name: nameOf(object) }));
    }

    function setFault(fault: ResourceError | undefined): void {
      if (fault?.message !== watcher.fault?.message) watcher.slots.forEach(slots.notify);
      watcher.fault = fault;
      watcher.started = undefined;
      resolveStarted();
    }

    function listing(): Listing {
      const began = slots.changes();
      const listed = new Set<Slot>();
      return {
        item(object) {
          const slot = slotOf(object);
          if (!slot || signal.aborted) return;
          listed.add(slot);
          if (slot.live && versionOf(object) === slot.resourceVersion) return;
          // A list replaces what was cached before it began even with a lower version: etcd may have been restored.
          if (slot.changedAt <= began || versionOf(object) > slot.resourceVersion)
            slots.set(slot, liveObject({ ...typeMeta, ...object }));
        },
        complete() {
          for (const slot of watcher.slots) {
            const expected = byLabel ? slot.live?.labelled : slot.live !== null;
            if (expected && !listed.has(slot) && slot.changedAt <= began) slots.set(slot, gone, 0);
          }
          everListed = true;
          setFault(undefined);
        },
      };
    }

    void watchCollection(
      client,
      collectionPath(scope),
      selector,
      {
        listing,
        changed(object, deleted) {
          const slot = slotOf(object);
          if (!slot || versionOf(object) <= slot.resourceVersion) return;
          slots.set(slot, liveObject(object));
          if (deleted) slots.set(slot, gone);
        },
        failed(response, failures) {
          if (response.code === 404) kindGone(scope);
          // A single broken connection is retried without showing in the status.
          if (!everListed || failures > 1) setFault(apiError(response, scope));
        },
      },
      signal,
    );
  }

  function stop(watcher: Watcher): void {
    clearTimeout(watcher.idleTimer);
    watcher.stop.abort();
  }

  return {
    add(slot, scope, selector) {
      const id = watcherId(scope, selector);
      let watcher = watchers.get(id);
      if (!watcher) {
        watcher = { id, slots: new Set(), stop: new AbortController() };
        watchers.set(id, watcher);
        // A Role can grant `get` on its own Namespace, but no list or watch.
        if (!(perNamespace && isNamespace(scope))) start(watcher, scope, selector);
      }
      clearTimeout(watcher.idleTimer);
      watcher.slots.add(slot);
      return watcher;
    },
    remove(slot, watcher, lingerMs) {
      if (!watcher.slots.delete(slot) || watcher.slots.size > 0) return;
      const end = (): void => {
        stop(watcher);
        watchers.delete(watcher.id);
      };
      // A failing watch does not linger: it would fail the next work too, although its kind may be back.
      if (lingerMs === 0 || watcher.fault) end();
      else watcher.idleTimer = setTimeout(end, lingerMs).unref();
    },
    stopAll: () => watchers.forEach(stop),
    clear: () => watchers.clear(),
  };
}
