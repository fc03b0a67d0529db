import { hasCode } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";
import type { Context } from "../controller/context.js";
import { addressesOf } from "../controller/observe.js";
import type { Lease } from "../election/lease.js";
import type { KubeClient } from "../kube/client.js";
import { readGenerations } from "../model/generation.js";
import { readClusterUids } from "../restore/cluster-uids.js";
import { type IdentityRecord, openIdentity } from "../state/identity-record.js";
import { openLedger } from "../state/ledger.js";
import { decodeWork, isWorkRecord } from "../state/records.js";
import { retry } from "../state/retry.js";
import type { Parts } from "../state/secret-format.js";
import { createSecretStore } from "../state/secret-store.js";
import { createStateSecrets } from "../state/state-secrets.js";
import type { AgentOptions } from "./options.js";

interface StoredState extends Pick<Context, "store" | "ledger" | "clusterUids"> {
  identity: IdentityRecord;
  records: Map<string, Parts>;
}

/** Reads what a new leader starts from, and waits for the API server if need be. Undefined if the signal aborts. */
export async function loadState(
  client: KubeClient,
  lease: Lease,
  options: AgentOptions,
  log: Logger,
  signal: AbortSignal,
): Promise<StoredState | undefined> {
  const retrying = {
    log,
    signal,
    maxBackoffMs: 5000,
    retryIf: (error: unknown) => hasCode(error, "Unavailable"),
  };
  const store = createSecretStore(createStateSecrets(client, options.namespace, lease));
  const [records, clusterUids] = await Promise.all([
    retry(store.load, retrying),
    retry(() => readClusterUids(client, lease.uid(), options.namespaces !== undefined), retrying),
  ]);
  if (!records || !clusterUids) return undefined;
  const ledger = openLedger(store, records, Date.now());
  await retry(ledger.saver.flush, retrying);
  return { store, records, ledger, identity: openIdentity(store, records), clusterUids };
}

/** Adds and queues the stored works. Empties `records`, to free their memory. */
export function loadWorks(context: Context, records: Map<string, Parts>): void {
  for (const [record, parts] of records) {
    const state = decodeWork(record, parts);
    if (!state?.head) {
      if (isWorkRecord(record))
        context.log.warn({ record }, "this state is damaged; the hub's copy will replace it");
      continue;
    }
    const work = context.works.add(state.head.name, state, readGenerations(state, parts, context.log));
    work.observed.startIndexing();
    // All at once, so that the first list of each kind serves every work.
    void context.cache.follow(work.name, addressesOf(work));
    context.enqueue(work.name);
  }
  records.clear();
}
