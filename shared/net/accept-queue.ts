import { setImmediate as endOfTurn } from "node:timers/promises";
import { waitAtMost } from "../base/backoff.js";

/**
 * Node.js accepts one connection in each turn of its event loop. Background work makes the turns long, so in a busy
 * process every dial would time out in the kernel's queue. Such work therefore waits while that queue is drained.
 */
export interface AcceptQueue {
  /** Call for each connection that is accepted. */
  accepted(): void;
  /** Resolves after a turn without a new connection, or else soon enough that a flood cannot stop the caller. */
  drained(): Promise<void>;
}

export function watchAcceptQueue(longestWaitMs = 1000): AcceptQueue {
  let connections = 0;
  let draining: Promise<void> | undefined;

  async function drain(): Promise<void> {
    await endOfTurn();
    for (let before = -1; before !== connections; await endOfTurn()) before = connections;
    draining = undefined;
  }

  return {
    accepted() {
      connections++;
      draining ??= drain();
    },
    async drained() {
      if (draining) await waitAtMost(longestWaitMs, draining);
    },
  };
}
