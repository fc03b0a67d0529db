import { toBinary } from "@bufbuild/protobuf";
import { type EventRecord, EventRecordSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { createListeners } from "../model/listeners.js";
import type { Store } from "../store/store.js";

/** The newest events, in one order on every replica. */
export interface EventLog {
  /** Oldest first. The newest is kept at any age, because the next one's sequence follows from it. */
  all(): readonly EventRecord[];
  /** Those with a higher sequence. */
  after(sequence: bigint): readonly EventRecord[];
  /** 0 before the first event. */
  lastSequence(): bigint;
  /** False if another replica has used the record's sequence. Throws if only the store's reserve is left. */
  append(record: EventRecord): Promise<boolean>;
  /** Removes the events that are too old, or past the log's size. */
  trim(now: number): Promise<void>;
  /** Calls the listener for each new event of any replica. Returns a function that unsubscribes. */
  onAppend(listener: (record: EventRecord) => void): () => void;
}

const maxEvents = 5000;
const maxAgeMs = 7 * 24 * 3_600_000;
const maxBytes = 8 * 2 ** 20;
/** Of a small store's room for content. */
const maxShare = 0.02;

const keyOf = ({ sequence }: EventRecord): string => String(sequence % BigInt(maxEvents));

const sizes = new WeakMap<EventRecord, number>();

function sizeOf(record: EventRecord): number {
  const size = sizes.get(record) ?? toBinary(EventRecordSchema, record).length;
  sizes.set(record, size);
  return size;
}

export function isExpired({ time }: EventRecord, now: number): boolean {
  return now - Number(time) > maxAgeMs;
}

/** The oldest events, as far as they are expired or the newer ones use up the room. Never the newest. */
export function surplus(events: readonly EventRecord[], roomBytes: number, now: number): EventRecord[] {
  let bytes = events.reduce((sum, record) => sum + sizeOf(record), 0);
  const found: EventRecord[] = [];
  for (const record of events.slice(0, -1)) {
    if (bytes <= roomBytes && !isExpired(record, now)) break;
    bytes -= sizeOf(record);
    found.push(record);
  }
  return found;
}

export function openEventLog(store: Store): EventLog {
  const table = store.table("events", EventRecordSchema);
  const listeners = createListeners<EventRecord>();
  let sorted: EventRecord[] | undefined;

  function all(): readonly EventRecord[] {
    sorted ??= table.values().sort((a, b) => Number(a.sequence - b.sequence));
    return sorted;
  }

  const lastSequence = (): bigint => all().at(-1)?.sequence ?? 0n;

  table.onChange((_key, record) => {
    sorted = undefined;
    if (record) listeners.emit(record);
  });

  return {
    all,
    lastSequence,
    after: (sequence) => all().slice(all().findLastIndex((record) => record.sequence <= sequence) + 1),
    async append(record) {
      const stored = await store.reserve.admit("content", 2 * sizeOf(record), () =>
        table.update(keyOf(record), () => (lastSequence() + 1n === record.sequence ? record : undefined)),
      );
      return stored?.id === record.id;
    },
    async trim(now) {
      const roomBytes = Math.min(maxBytes, maxShare * store.reserve.usage().contentLimitBytes);
      for (const record of surplus(all(), roomBytes, now))
        await table.update(keyOf(record), (stored) => (stored?.id === record.id ? null : undefined));
    },
    onAppend: listeners.add,
  };
}
