import pLimit from "p-limit";

const concurrency = 32;

/** Runs the calls side by side and to their end. Throws the first failure, or all as an AggregateError. */
export async function forEach<T>(items: readonly T[], call: (item: T) => Promise<unknown>): Promise<void> {
  const limit = pLimit(concurrency);
  const results = await Promise.allSettled(items.map((item) => limit(call, item)));
  throwAll(results.flatMap((result) => (result.status === "rejected" ? [result.reason] : [])));
}

export function throwAll(errors: readonly unknown[]): void {
  if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors);
}
