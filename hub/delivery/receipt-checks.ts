/** Asks for a receipt if one is overdue. Returns false once none is awaited. */
export type ReceiptCheck = () => boolean;

/** Runs the checks of all sessions that await a receipt, in turn. */
export interface ReceiptChecks {
  /** Repeats the check until it returns false. Adding it again changes nothing. */
  add(check: ReceiptCheck): void;
}

export const checkIntervalMs = 250;
/**
 * A check may send a probe, which the agent answers with a call. Receipts are late when the hub is busy, so without
 * this limit the probes of a large fleet would keep it busy.
 */
export const checksAtOnce = 50;

export function createReceiptChecks(): ReceiptChecks {
  const waiting = new Set<ReceiptCheck>();
  let timer: NodeJS.Timeout | undefined;

  function schedule(): void {
    if (waiting.size > 0 && !timer) timer = setTimeout(runNext, checkIntervalMs).unref();
  }

  function runNext(): void {
    const stillWaiting: ReceiptCheck[] = [];
    for (const check of waiting) {
      if (check()) stillWaiting.push(check);
      waiting.delete(check);
      if (stillWaiting.length === checksAtOnce) break;
    }
    for (const check of stillWaiting) waiting.add(check);
    timer = undefined;
    schedule();
  }

  return {
    add(check) {
      waiting.add(check);
      schedule();
    },
  };
}
