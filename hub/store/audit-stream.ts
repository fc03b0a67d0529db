import { randomUUID } from "node:crypto";
import { DiscardPolicy, type JsMsg, nanos } from "nats";
import { type Retries, throwStoreFailure, whileUnavailable } from "./failure.js";
import { addLeaderConsumer, leaderOf } from "./leader-consumer.js";
import type { Store } from "./store.js";
import { ensureStream, auditStream as name } from "./streams.js";

/** The JetStream stream of the audit log. When it is full, the oldest messages are dropped. */
export interface AuditStream {
  append(message: Uint8Array): Promise<void>;
  /** The sequences of the oldest and the newest message. */
  range(): Promise<{ first: number; last: number }>;
  /** Those from `first` to `last` that are still there. */
  read(first: number, last: number, signal?: AbortSignal): AsyncIterable<Uint8Array>;
  /**
   * Frees at least this many bytes, unless that takes more than half of the log. Returns how many messages it
   * dropped.
   */
  dropOldest(bytes: number): Promise<number>;
  clear(): Promise<void>;
}

const subject = "spokework.audit";
/** In messages. Most changes take two: one before the write, and one after. */
const kept = 400_000;
const timeoutMs = 8000;
const readAtOnce = 10_000;
const retries: Retries = { timeoutMs, pauseMs: () => 200 };

export async function openAuditStream(
  store: Pick<Store, "jetStream" | "manager" | "replicas">,
): Promise<AuditStream> {
  const { jetStream, manager, replicas } = store;
  const { config } = await ensureStream(manager, {
    name,
    subjects: [subject],
    num_replicas: replicas,
    max_msgs: kept,
    max_msgs_per_subject: -1,
    discard: DiscardPolicy.Old,
    duplicate_window: nanos(2 * timeoutMs),
  }).catch(throwStoreFailure);
  if (config.max_msgs > 0 && config.max_msgs < kept)
    await manager.streams.update(name, { max_msgs: kept }).catch(throwStoreFailure);

  /** The oldest of the messages from `first` to `last`, without a gap. Empty only if all of them have been dropped. */
  async function readBatch(first: number, last: number): Promise<JsMsg[]> {
    const info = await manager.streams.info(name);
    const leader = leaderOf(info);
    const from = Math.max(first, info.state.first_seq);
    if (from > last) return [];
    const added = await addLeaderConsumer(manager, { stream: name, from, leader });
    const consumer = await jetStream.consumers.get(name, added.name);
    const max_messages = Math.min(readAtOnce, last - from + 1);
    const batch: JsMsg[] = [];
    for await (const message of await consumer.fetch({ max_messages, expires: 3000 }))
      if (message.info.deliverySequence === batch.length + 1) batch.push(message);
    await consumer.delete().catch(() => undefined);
    if (batch.length === 0) throw new Error("the audit log broke off");
    return batch.filter(({ seq }) => seq <= last);
  }

  return {
    async append(message) {
      const options = { msgID: randomUUID(), timeout: 2000 };
      await whileUnavailable(retries, () => jetStream.publish(subject, message, options));
    },

    async range() {
      const { state } = await manager.streams.info(name).catch(throwStoreFailure);
      return { first: Math.max(1, state.first_seq), last: state.last_seq };
    },

    async *read(first, last, signal) {
      for (let next = first; next <= last; ) {
        signal?.throwIfAborted();
        const batch = await whileUnavailable(retries, () => readBatch(next, last));
        for (const { data } of batch) yield data;
        next = (batch.at(-1)?.seq ?? last) + 1;
      }
    },

    async dropOldest(bytes) {
      if (bytes <= 0) return 0;
      const { state } = await manager.streams.info(name).catch(throwStoreFailure);
      if (bytes > state.bytes / 2) return 0;
      const seq = state.first_seq + Math.ceil((bytes / state.bytes) * state.messages);
      return (await manager.streams.purge(name, { seq }).catch(throwStoreFailure)).purged;
    },

    async clear() {
      await manager.streams.purge(name).catch(throwStoreFailure);
    },
  };
}
