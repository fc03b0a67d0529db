import type { Client, WorkSet } from "../../client/index.js";
import { sleep } from "../../shared/base/backoff.js";
import { messageOf } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";

const retryMs = 30_000;

/** Differs whenever other clusters wait for a render, or can now be rendered for. Empty if none waits. */
export function pendingRendersOf({ generation, status }: WorkSet): string {
  return [...(status?.failures ?? []), ...(status?.lagging ?? [])]
    .filter(({ reason }) => reason === "RenderPending")
    .map(({ count, clusters, message }) => `${generation} ${count} ${clusters} ${message}`)
    .join("\n");
}

/** Calls `wake` when a cluster of one of the set's WorkSets becomes RenderPending. It returns once the signal aborts. */
export async function watchPendingRenders(
  client: Client,
  applySet: string,
  { wake, log, signal }: { wake(): void; log: Logger; signal: AbortSignal },
): Promise<void> {
  const known = new Map<string, string>();
  while (!signal.aborted) {
    try {
      for await (const event of client.workSets.watch({}, { signal, waitForHub: true })) {
        if (event.type === "synced") continue;
        const { type, value } = event;
        const pending =
          type === "changed" && value.memberOf?.applySet === applySet && pendingRendersOf(value);
        if (pending && pending !== known.get(value.name)) wake();
        if (pending) known.set(value.name, pending);
        else known.delete(value.name);
      }
    } catch (error) {
      log.warn({ error: messageOf(error) }, "cannot watch WorkSets; a new cluster waits for the next poll");
    }
    await sleep(retryMs, signal);
  }
}
