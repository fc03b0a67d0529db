import type { Stamp } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Condition } from "../../proto/gen/spokework/v1/status_pb.js";
import { condition, type Truth } from "../../shared/work/condition.js";

// A fleet repeats the same few values, so the index keeps one copy of each. Clearing a pool only loses some
// sharing. Never mutate a value that has been through here.
const texts = new Map<string, string>();
const others = new Map<string, unknown>();
const lastAlike = new Map<unknown, object>();
const noItems: readonly unknown[] = [];
let lastConditions: readonly Condition[] = [];

/** Call this now and then, or the pools would keep the values of generations that were replaced long ago. */
export function clearInternedValues(): void {
  for (const pool of [texts, others, lastAlike]) pool.clear();
}

function add<Key, Value>(pool: Map<Key, Value>, key: Key, value: Value): Value {
  if (pool.size > 10_000) pool.clear();
  pool.set(key, value);
  return value;
}

export function intern<Value>(value: Value): Value {
  if (typeof value === "string") return value && ((texts.get(value) ?? add(texts, value, value)) as Value);
  if (Array.isArray(value) && value.length === 0) return noItems as Value;
  const key = JSON.stringify(value);
  return (others.get(key) ?? add(others, key, value)) as Value;
}

function haveSameFields<Value extends object>(a: Value, b: Value): boolean {
  for (const field in a) if (a[field] !== b[field]) return false;
  for (const field in b) if (!(field in a)) return false;
  return true;
}

/**
 * The last value that came with this hint, if its fields are identical; else the value itself. Intern the fields
 * that are objects first. The hint is anything that equal values have in common.
 */
export function internAlike<Value extends object>(hint: unknown, value: Value): Value {
  const last = lastAlike.get(hint) as Value | undefined;
  return last && haveSameFields(last, value) ? last : (add(lastAlike, hint, value) as Value);
}

export function internStamp(stamp: Stamp | undefined): Stamp | undefined {
  return stamp && internAlike(Number(stamp.revision), stamp);
}

export function bareConditions(conditions: readonly Condition[]): readonly Condition[] {
  const isAsLast = ({ type, status, reason }: Condition, index: number): boolean => {
    const last = lastConditions[index];
    return last?.type === type && last.status === status && last.reason === reason;
  };
  if (conditions.length === lastConditions.length && conditions.every(isAsLast)) return lastConditions;
  const key = `conditions ${JSON.stringify(conditions.map(({ type, status, reason }) => [type, status, reason]))}`;
  const bare = (): Condition[] =>
    conditions.map(({ type, status, reason }) => condition(type, status as Truth, reason));
  lastConditions = (others.get(key) ?? add(others, key, bare())) as Condition[];
  return lastConditions;
}
