import { backoffMs } from "../../shared/base/backoff.js";
import { messageOf, SpokeworkError } from "../../shared/base/errors.js";
import {
  isLostSwap,
  type Retries,
  refusals,
  refusedWith,
  storeFailure,
  whileUnavailable,
} from "./failure.js";
import { type FeedMessage, followRecords, longestAbsenceMs } from "./feed.js";
import { leaderOf } from "./leader-consumer.js";
import { createPositionWaiters } from "./position-waiters.js";
import { recordCodec } from "./record-codec.js";
import { switchTable } from "./secret-switch.js";
import { bytesOf, createSlabs, noSlab, type Slice } from "./slabs.js";
import {
  keyOfToken,
  recordPrefix,
  recordStream,
  type StoreContext,
  storeMetadataOf,
  subjectToken,
} from "./streams.js";
import { workThrough } from "./work-through.js";

/** Read it with `bytesOf`. */
export interface Row extends Slice {
  /** The sequence of the write in the record stream. */
  revision: number;
  /** Its message was made with the secret that a rotation is replacing. */
  underPreviousSecret?: boolean;
}

interface Write {
  revision: number;
  time: number;
}

export interface Rows {
  present: Map<string, Row>;
  removed: Map<string, Write>;
  listeners: Set<(key: string, row: Row | undefined, revision: number, bytes?: Uint8Array) => void>;
}

/** This replica's copy of the record stream, and the way to write to it. */
export interface Records {
  tables: ReadonlyMap<string, Rows>;
  rows(table: string): Rows;
  position(): number;
  answers(): boolean;
  /** How many messages failed their check since the store was opened. */
  forged(): number;
  catchUp(): Promise<void>;
  /** The copy has every write that was acknowledged more than this many milliseconds ago. */
  maxLagMs(): number;
  /**
   * Resolves once the copy shows the write, and listeners have been given these very bytes.
   * False means that another write to the key came first.
   */
  swap(table: string, key: string, bytes: Uint8Array | undefined): Promise<boolean>;
  /** Writes the message at which every replica stops, and which closes this store. The first one written counts. */
  switchSecret(rotation: number, fingerprint: string): Promise<unknown>;
  /** How many records were last written with the secret that a rotation is replacing. */
  underPreviousSecret(): number;
  /** Writes each of those again, unchanged, with the current secret. No listener hears of that. */
  reseal(): Promise<void>;
  /** Drops the removal markers that every replica has had time to see. */
  forgetRemovals(now: number): Promise<void>;
  /** Closes the store, so that the hub opens and reads it again. */
  invalidate(cause: string): void;
}

const timeoutMs = 10_000;
const resealedAtOnce = 16;

export function openRecords(context: StoreContext): Records {
  const { nats, jetStream, manager, epoch, current, previous, log, ended } = context;
  const codec = recordCodec(current.secret);
  const previousCodec = previous && recordCodec(previous.secret);
  const prefix = recordPrefix(epoch);
  const tables = new Map<string, Rows>();
  const waiters = createPositionWaiters();
  const slabs = createSlabs();
  /** This replica's writes that are in flight, by subject, and whether the feed has shown each. */
  const ownWrites = new Map<string, { bytes?: Uint8Array; message?: Buffer; landed: boolean }>();
  let position = 0;
  let stalled = false;
  let skips = 0;
  let replicated = true;
  let leader: string | undefined;
  let forged = 0;
  let heardAt = performance.now();
  let completeAt = Number.NEGATIVE_INFINITY;
  let running: Promise<void> = Promise.resolve();
  let queued: Promise<void> | undefined;

  const subjectOf = (table: string, key: string): string => `${prefix}.${table}.${subjectToken(key)}`;

  function invalidate(cause: string): void {
    ended.abort(new SpokeworkError("Unavailable", `the hub is opening its store again: ${cause}`));
  }

  function diverged(cause: string): never {
    invalidate(cause);
    throw ended.signal.reason;
  }

  function rows(table: string): Rows {
    const found = tables.get(table) ?? { present: new Map(), removed: new Map(), listeners: new Set() };
    tables.set(table, found);
    return found;
  }

  function receive({ subject, sequence, time, data }: FeedMessage): void {
    // A restore refills the same stream under its new epoch.
    if (!subject.startsWith(`${prefix}.`)) {
      invalidate("it was replaced");
      return;
    }
    const [table = "", token = ""] = subject.slice(prefix.length + 1).split(".");
    const key = keyOfToken(token);
    if (table === switchTable && Number(key) > current.rotation) {
      invalidate("it has switched to a new secret");
      return;
    }
    if (sequence > position + 1) skips++;
    position = sequence;
    const own = ownWrites.size > 0 ? ownWrites.get(subject) : undefined;
    const isOwn = own?.message?.equals(data);
    if (own && isOwn) own.landed = true;
    const bytes = isOwn ? own?.bytes : codec.decode(table, key, data);
    const before = previousCodec && rows(table).present.get(key);
    if (before?.underPreviousSecret && !isOwn && bytes && Buffer.compare(bytesOf(before), bytes) === 0) {
      // Only resealed. A listener could take that for news, such as a sign of life from an agent.
      Object.assign(before, { revision: sequence, underPreviousSecret: false });
    } else {
      const content = bytes ?? previousCodec?.decode(table, key, data);
      const row =
        content && slabs.keep<Row>({ revision: sequence, slab: noSlab, offset: 0, length: 0 }, content);
      if (row && !bytes) row.underPreviousSecret = true;
      // An empty message marks a removal. So does a forged one, as it has taken the record's place.
      if (!row && data.length > 0 && table !== switchTable)
        log.error({ table, key, count: ++forged }, "a record is forged or damaged");
      put(table, key, row, content, { revision: sequence, time });
    }
    waiters.reached(position);
  }

  function put(
    table: string,
    key: string,
    row: Row | undefined,
    bytes: Uint8Array | undefined,
    write: Write,
  ): void {
    const { present, removed, listeners } = rows(table);
    const before = present.get(key);
    if (before) slabs.release(before);
    removed.delete(key);
    if (row) present.set(key, row);
    else {
      present.delete(key);
      removed.set(key, write);
    }
    for (const listener of listeners) {
      try {
        listener(key, row, write.revision, bytes);
      } catch (error) {
        log.error({ table, key, cause: messageOf(error) }, "cannot act on a record");
      }
    }
  }

  async function reach(sequence: number): Promise<void> {
    while (position < sequence) {
      ended.signal.throwIfAborted();
      const before = position;
      await waiters.wait(sequence, timeoutMs);
      if (position === before && !ended.signal.aborted) {
        stalled = true;
        throw storeFailure(new Error("its changes do not arrive"));
      }
    }
  }

  const retries: Retries = {
    timeoutMs,
    pauseMs: (failures) => backoffMs(failures, 500),
    signal: ended.signal,
  };

  function withRetries<Result>(attempt: () => Promise<Result>): Promise<Result> {
    return whileUnavailable(retries, () => {
      if (nats.error()) throw new Error(nats.error());
      return attempt();
    });
  }

  async function lastSequence(): Promise<number> {
    const known = position;
    const info = await manager.streams.info(recordStream).catch((error: unknown) => {
      if (refusedWith(error, refusals.noStream)) diverged("it is gone");
      throw error;
    });
    const leaderNow = leaderOf(info);
    if (storeMetadataOf(info).epoch !== epoch) diverged("it was replaced");
    if (info.state.last_seq < known) diverged("it was rolled back");
    replicated = info.config.num_replicas > 1;
    leader = leaderNow;
    return info.state.last_seq;
  }

  // A skipped message was overwritten, so its key is out of date until a later message has arrived too.
  async function readToEnd(): Promise<void> {
    const startedAt = performance.now();
    for (let before = -1; before !== skips; ) {
      const last = await withRetries(lastSequence);
      before = skips;
      await reach(last);
    }
    completeAt = startedAt;
  }

  /** Concurrent callers share a round trip, but never one that began before their call. */
  function catchUp(): Promise<void> {
    const start = (): Promise<void> => {
      queued = undefined;
      running = readToEnd();
      return running;
    };
    queued ??= running.then(start, start);
    return queued;
  }

  async function swap(table: string, key: string, bytes: Uint8Array | undefined): Promise<boolean> {
    const subject = subjectOf(table, key);
    const limit = (nats.connection.info?.max_payload ?? Number.POSITIVE_INFINITY) - 1024;
    if (bytes && bytes.length > limit) {
      const cause = `the record of ${key} takes ${bytes.length} bytes, and NATS stores at most ${limit}`;
      throw new SpokeworkError("InvalidArgument", `${cause}: shorten its labels, annotations or values`);
    }
    const own = { bytes, message: bytes && codec.encode(table, key, bytes), landed: false };
    ownWrites.set(subject, own);
    try {
      // An attempt whose answer was lost may have been the write that came first.
      return (await publishOver(table, key, subject, own.message)) || own.landed;
    } finally {
      ownWrites.delete(subject);
    }
  }

  async function publishOver(
    table: string,
    key: string,
    subject: string,
    message: Buffer | undefined,
  ): Promise<boolean> {
    const { present, removed } = rows(table);
    const revision = (): number => (present.get(key) ?? removed.get(key))?.revision ?? 0;
    const expected = revision();

    const skipsBefore = skips;
    const outcome = await withRetries(() => {
      // A NATS 2.9 cluster checks the expected sequence before it replicates, so all concurrent writes would
      // pass. But it drops duplicates in order, so writes that replace the same revision share a message id.
      const msgID = replicated ? `${subject}@${expected}` : undefined;
      const options = { expect: { lastSubjectSequence: expected }, msgID, timeout: 3000 };
      return jetStream.publish(subject, message, options).catch((error: unknown) => {
        if (!isLostSwap(error)) throw error;
        return { absent: /: 0$/.test(messageOf(error)) };
      });
    });
    if ("seq" in outcome && !outcome.duplicate) {
      await reach(outcome.seq);
      if (skips !== skipsBefore) await catchUp();
      return true;
    }
    await catchUp();
    const absent = "absent" in outcome && outcome.absent && revision() === expected;
    if (absent && !removed.delete(key)) diverged("a record has vanished");
    return false;
  }

  function keysUnderPreviousSecret(): [table: string, key: string][] {
    const found: [string, string][] = [];
    for (const [table, { present }] of tables)
      for (const [key, row] of present) if (row.underPreviousSecret) found.push([table, key]);
    return found;
  }

  // By compare-and-swap like any write, so a record that has changed meanwhile is left as it is.
  async function reseal(): Promise<void> {
    await workThrough(keysUnderPreviousSecret(), resealedAtOnce, async ([table, key]) => {
      const row = rows(table).present.get(key);
      if (row?.underPreviousSecret)
        await publishOver(table, key, subjectOf(table, key), codec.encode(table, key, bytesOf(row)));
    });
  }

  async function forgetRemovals(now: number): Promise<void> {
    for (const { removed } of tables.values()) {
      for (const [key, { revision, time }] of removed) {
        // The last message stays: catching up means reading up to it.
        if (now - time < 2 * longestAbsenceMs || revision === position || ended.signal.aborted) break;
        // It fails where another replica was quicker. A mark that stays behind is found by the next start.
        await manager.streams.deleteMessage(recordStream, revision, false).catch(() => undefined);
        if (removed.get(key)?.revision === revision) removed.delete(key);
      }
    }
  }

  ended.signal.addEventListener("abort", () => waiters.reached(Number.POSITIVE_INFINITY));
  void followRecords(context, {
    check: lastSequence,
    leader: () => leader,
    heard: () => {
      heardAt = performance.now();
    },
    receive,
    stalled() {
      const was = stalled;
      stalled = false;
      return was;
    },
    diverged: invalidate,
  });

  return {
    tables,
    rows,
    position: () => position,
    forged: () => forged,
    answers: () => !nats.error() && performance.now() - heardAt < timeoutMs,
    catchUp,
    maxLagMs: () => performance.now() - completeAt,
    swap,
    switchSecret: (rotation, fingerprint) =>
      publishOver(
        switchTable,
        `${rotation}`,
        subjectOf(switchTable, `${rotation}`),
        Buffer.from(fingerprint),
      ),
    underPreviousSecret: () => keysUnderPreviousSecret().length,
    reseal,
    forgetRemovals,
    invalidate,
  };
}
