import { type DescMessage, fromBinary, type MessageShape, toBinary } from "@bufbuild/protobuf";
import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import type { Records, Row } from "./records.js";
import { bytesOf } from "./slabs.js";

/** The next value; `undefined` writes nothing, and `null` removes the record. It may run several times. */
export type Change<Value> = (current: Value | undefined) => Value | undefined | null;

/** Reads come from memory: `store.catchUp()` first, to see what other replicas wrote. Never mutate a value. */
export interface Table<Value> {
  get(key: string): Value | undefined;
  keys(): string[];
  values(): Value[];
  /** The store's position at the last write to the key; 0 if it has no record. */
  revision(key: string): number;
  /**
   * Compare-and-swap. Resolves with the stored value, once this replica's reads and listeners have seen it.
   * If the change throws or writes nothing, it may have seen a stale value, so it runs again after catching
   * up.
   */
  update(key: string, change: Change<Value>): Promise<Value | undefined>;
  /**
   * Calls the listener for every later write by any replica, in order. Returns a function that unsubscribes.
   */
  onChange(listener: (key: string, value: Value | undefined, revision: number) => void): () => void;
}

export interface TableOptions {
  /** Decode on every read and keep only the bytes: for tables with a record per work. */
  compact?: boolean;
}

const maxAttempts = 50;
/** One operation reads a record several times, so a compact table keeps this many decoded. */
const recentValues = 32;

export function openTable<Schema extends DescMessage>(
  records: Records,
  name: string,
  schema: Schema,
  { compact = false }: TableOptions = {},
): Table<MessageShape<Schema>> {
  type Value = MessageShape<Schema>;
  const { present, listeners } = records.rows(name);
  const recent = new Map<Row, Value>();
  const decoded = compact ? recent : new WeakMap<Row, Value>();
  const queues = new Map<string, Promise<unknown>>();
  /** What this replica is writing, which need not be decoded when it comes back. */
  const writing = new Map<Uint8Array, Value>();

  function decode(row: Row, received?: Uint8Array): Value {
    const known = decoded.get(row);
    if (known) return known;
    // A value that is kept gets a copy, because its fields of bytes would keep a whole slab in memory.
    const value =
      (received && writing.get(received)) ??
      fromBinary(schema, compact ? bytesOf(row) : bytesOf(row).slice());
    if (recent.size >= recentValues) recent.clear();
    decoded.set(row, value);
    return value;
  }

  function get(key: string): Value | undefined {
    const row = present.get(key);
    return row && decode(row);
  }

  function write(key: string, value: Value): Promise<boolean> {
    const bytes = toBinary(schema, value);
    if (compact) writing.set(bytes, value);
    return records.swap(name, key, bytes).finally(() => writing.delete(bytes));
  }

  async function update(key: string, change: Change<Value>): Promise<Value | undefined> {
    let caughtUp = false;
    for (let attempt = 0; attempt < maxAttempts; attempt++) {
      const current = get(key);
      let next: ReturnType<Change<Value>>;
      try {
        next = change(current);
      } catch (error) {
        if (caughtUp) throw error;
      }
      if (next || (next === null && current)) {
        if (await (next ? write(key, next) : records.swap(name, key, undefined))) return next ?? undefined;
        if (attempt > 1) await sleep(backoffMs(attempt, 200) / 10);
      } else if (caughtUp) return current;
      else await records.catchUp();
      caughtUp = true;
    }
    throw new SpokeworkError("Unavailable", `too many writes to ${key} at once: try again`);
  }

  return {
    get,
    keys: () => [...present.keys()],
    values: () => Array.from(present.values(), (row) => decode(row)),
    revision: (key) => present.get(key)?.revision ?? 0,
    // Writes to one key are queued, so that only those of different replicas collide.
    async update(key, change) {
      const run = (): Promise<Value | undefined> => update(key, change);
      const queued = queues.get(key)?.then(run, run) ?? run();
      queues.set(key, queued);
      try {
        return await queued;
      } finally {
        if (queues.get(key) === queued) queues.delete(key);
      }
    },
    onChange(listener) {
      const hear = (key: string, row: Row | undefined, revision: number, bytes?: Uint8Array): void =>
        listener(key, row && decode(row, bytes), revision);
      listeners.add(hear);
      return () => listeners.delete(hear);
    },
  };
}
