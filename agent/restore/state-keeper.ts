import type { Context } from "../controller/context.js";
import type { KubeClient } from "../kube/client.js";
import { ledgerRecord, workRecord } from "../state/records.js";
import { retry } from "../state/retry.js";
import type { Saver } from "../state/saver.js";
import { identityRecord } from "../state/secret-format.js";
import { watchStateSecrets } from "../state/secret-watch.js";
import { mergeRestored } from "./from-running-agent.js";

/** Keeps the agent's Secrets equal to its memory, whoever deletes, overwrites or restores them. */
export function keepState(
  context: Context,
  client: KubeClient,
  namespace: string,
  identity: Saver,
  signal: AbortSignal,
): void {
  const { store, works, ledger, log } = context;
  let watching = new AbortController();

  const persistently = (action: () => Promise<unknown>): Promise<unknown> =>
    retry(action, { log, signal, maxBackoffMs: 10_000 });

  function saverOf(record: string): Saver | undefined {
    if (record === ledgerRecord) return ledger.saver;
    if (record === identityRecord) return identity;
    return [...works.values()].find(({ name }) => workRecord(name) === record)?.saver;
  }

  function rewrite(record: string): void {
    saverOf(record)?.touch();
    // The saver is looked up at each try, or a retry could bring back the record of a deleted work.
    void persistently(async () => saverOf(record)?.flush());
  }

  function watch(): void {
    watching = new AbortController();
    const verify = (name: string, version?: number): void =>
      void persistently(async () => {
        const lost = await store.verify(name, version);
        if (lost.length === 0) return;
        log.warn({ secret: name }, "this state was deleted or overwritten; writing it again");
        for (const record of lost) rewrite(record);
      });
    void watchStateSecrets(client, namespace, store.versions, verify, watching.signal);
  }

  /** The store refuses to write from the first sign of a restore, so the restored records can still be read. */
  async function recover(): Promise<void> {
    log.warn("the cluster was restored from a copy; reading it anew");
    watching.abort();
    await context.gate.drain();
    await persistently(async () => {
      const reloaded = await store.reload();
      context.cache.reset();
      mergeRestored(context, reloaded);
      store.resume();
      for (const work of works.values()) {
        work.observed.expire();
        work.desired.startOver();
        context.enqueue(work.name);
      }
      for (const record of reloaded.changed) rewrite(record);
      if (!signal.aborted) watch();
    });
  }

  signal.addEventListener("abort", () => watching.abort());
  store.onRestored(() => void recover());
  if (store.suspended()) void recover();
  else watch();
}
