/** Those who wait until this replica has read the record stream up to some sequence. */
export interface PositionWaiters {
  /** Resolves when the sequence is reached, or else after the timeout. */
  wait(sequence: number, timeoutMs: number): Promise<void>;
  reached(position: number): void;
}

interface Waiter {
  sequence: number;
  timer: NodeJS.Timeout;
  resolve(): void;
}

export function createPositionWaiters(): PositionWaiters {
  // By sequence, so that a message need not look at every write in flight. They nearly always come in that order.
  const waiters: Waiter[] = [];
  return {
    wait: (sequence, timeoutMs) =>
      new Promise((resolve) => {
        const timer = setTimeout(() => {
          waiters.splice(waiters.indexOf(waiter), 1);
          resolve();
        }, timeoutMs);
        const waiter = { sequence, timer, resolve };
        waiters.splice(waiters.findLastIndex((other) => other.sequence <= sequence) + 1, 0, waiter);
      }),
    reached(position) {
      for (let first = waiters[0]; first && first.sequence <= position; first = waiters[0]) {
        waiters.shift();
        clearTimeout(first.timer);
        first.resolve();
      }
    },
  };
}
