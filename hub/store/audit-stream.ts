import { randomUUID } from "node:crypto";
import { DiscardPolicy, nanos } from "nats";
import { sleep } from "../../shared/base/backoff.js";
import { storeFailure, throwStoreFailure } from "./failure.js";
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

  return {
    async append(message) {
      const options = { msgID: randomUUID(), timeout: 2000 };
      for (const deadline = performance.now() + timeoutMs; ; await sleep(200)) {
        try {
          await jetStream.publish(subject, message, options);
          return;
        } catch (error) {
          const failure = storeFailure(error);
          if (failure.code !== "Unavailable" || performance.now() > deadline) throw failure;
        }
      }
    },

    async range() {
      const { state } = await manager.streams.info(name).catch(throwStoreFailure);
      return { first: Math.max(1, state.first_seq), last: state.last_seq };
    },

    async *read(first, last, signal) {
      if (first > last) return;
      const start = { opt_start_seq: first, inactive_threshold: 10_000 };
      const consumer = await jetStream.consumers.get(name, start).catch(throwStoreFailure);
      const messages = await consumer.consume({ max_messages: 2000 }).catch(throwStoreFailure);
      const stop = (): void => messages.stop();
      signal?.addEventListener("abort", stop);
      try {
        signal?.throwIfAborted();
        for await (const { seq, data } of messages) {
          if (seq <= last) yield data;
          if (seq >= last) return;
        }
        throw storeFailure(new Error("the audit log broke off"));
      } finally {
        signal?.removeEventListener("abort", stop);
        stop();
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
