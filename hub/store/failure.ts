import { ErrorCode, type NatsError } from "nats";
import { sleep } from "../../shared/base/backoff.js";
import { messageOf, SpokeworkError } from "../../shared/base/errors.js";

/** JetStream's own numbers for the refusals that the store acts on. */
export const refusals = {
  noMessage: 10037,
  noSequence: 10043,
  noRoom: 10047,
  cannotDelete: 10057,
  streamExists: 10058,
  noStream: 10059,
  subjectsOverlap: 10065,
  notClustered: 10074,
} as const;

export function refusedWith(error: unknown, refusal: number): boolean {
  return (error as NatsError | undefined)?.api_error?.err_code === refusal;
}

/** For `catch`: gives undefined for these refusals, and throws any other error. */
export function ignoringRefusal(...ignored: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!ignored.some((refusal) => refusedWith(error, refusal))) throw error;
  };
}

/**
 * Another write to the subject came first. A NATS cluster answers 10158 (the same message id) or 10164
 * while that write is still being replicated.
 */
export function isLostSwap(error: unknown): boolean {
  return [10071, 10158, 10164].some((refusal) => refusedWith(error, refusal));
}

/** Turns an error of the NATS client into one for the hub's caller. */
export function storeFailure(error: unknown): SpokeworkError {
  if (error instanceof SpokeworkError) return error;
  const { code, api_error } = error as NatsError;
  const cause = api_error?.description ?? messageOf(error);
  if (/insufficient|resource limits|maximum (bytes|messages)|no space/i.test(cause)) {
    return new SpokeworkError("ResourceExhausted", `the hub's store is full: NATS says "${cause}"`);
  }
  const silent = !api_error && (code === ErrorCode.NoResponders || code === ErrorCode.Timeout);
  return new SpokeworkError(
    "Unavailable",
    `the hub's store is unavailable: ${silent ? "JetStream does not answer" : cause}`,
  );
}

export function throwStoreFailure(error: unknown): never {
  throw storeFailure(error);
}

export interface Retries {
  timeoutMs: number;
  pauseMs(failures: number): number;
  signal?: AbortSignal;
}

/** Tries again through an election or a reconnect. */
export async function whileUnavailable<Result>(
  { timeoutMs, pauseMs, signal }: Retries,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const deadline = performance.now() + timeoutMs;
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      const failure = storeFailure(error);
      if (failure.code !== "Unavailable" || performance.now() > deadline) throw failure;
      await sleep(pauseMs(failures), signal);
    }
  }
}
