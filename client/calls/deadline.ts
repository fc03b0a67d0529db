import { longestTimerMs } from "../../shared/base/backoff.js";
import { SpokeworkError } from "../../shared/base/errors.js";

export interface WaitOptions {
  /** 60 s by default; 0 means no limit. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Called with one readable line that says why the wait goes on. */
  onProgress?(text: string): void;
}

export interface Deadline {
  /** Aborts when the time is up, when the caller's signal does, and on `release`. */
  signal: AbortSignal;
  /** The start of the message for a wait that ran out. Throws if it was the caller who ended it. */
  expired(): string;
  release(): void;
}

export function startDeadline({ timeoutMs = 60_000, signal }: WaitOptions): Deadline {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  const timer = timeoutMs > 0 ? setTimeout(abort, Math.min(timeoutMs, longestTimerMs)) : undefined;
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  return {
    signal: controller.signal,
    expired() {
      if (signal?.aborted) throw new SpokeworkError("Cancelled", "the wait was cancelled");
      return `timed out after ${timeoutMs / 1000}s`;
    },
    release() {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      abort();
    },
  };
}
