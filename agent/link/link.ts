import { randomUUID } from "node:crypto";
import type { CatchUpResponse } from "../../proto/gen/spokework/v1/agent_pb.js";
import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { hasCode, messageOf, SpokeworkError } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";
import { attachTimeoutMs } from "./attach-timeout.js";
import type { AgentCredentials } from "./credentials.js";
import type { PruneQuestion, Reporter } from "./local-cluster.js";
import { createNatsLink } from "./nats-link.js";
import type { MessageCounters } from "./packets.js";
import { createReports } from "./reports.js";
import { type AgentParts, type OpenSession, runSession } from "./session.js";

export interface LinkOptions extends AgentParts {
  credentials: AgentCredentials;
  log: Logger;
  /** Waits between two attempts to attach. */
  sleepBeforeRetry?: typeof sleep;
}

export interface Link extends Reporter {
  /** There is a session with a hub, and NATS can deliver to it. */
  connected(): boolean;
  counters(): Readonly<MessageCounters>;
  stop(): Promise<void>;
}

/** With no frame for this long, the hub counts as unreachable for `caughtUp`. */
const stalledMs = 5000;

/** Keeps a session with the hub. Any failure ends the session, and the next one makes up for what was lost. */
export function startLink({ credentials, log, sleepBeforeRetry = sleep, ...agent }: LinkOptions): Link {
  const stopping = new AbortController();
  const instance = agent.lease?.terms().at(-1)?.instance ?? randomUUID();
  const counters = { accepted: 0, early: 0, repeated: 0, forged: 0, delivered: 0 };
  const reports = createReports();
  let session: OpenSession | undefined;
  let ended = new AbortController();
  let heartbeatWanted = false;
  /** Resolves when the attempt to attach that is under way has succeeded or failed. */
  let attempt: Promise<void> = Promise.resolve();

  function heartbeatNow(): void {
    heartbeatWanted = !session;
    session?.heartbeatNow();
  }

  const nats = createNatsLink(heartbeatNow, log);
  credentials.onRenewed(() => ended.abort(new SpokeworkError("Aborted", "the certificate was renewed")));

  async function run(): Promise<void> {
    let lastCause = "";
    let detachedAt = performance.now();
    for (let failures = 0; !stopping.signal.aborted; failures++) {
      let openedAt = Number.POSITIVE_INFINITY;
      let decided = (): void => undefined;
      attempt = new Promise((resolve) => {
        decided = resolve;
      });
      ended = new AbortController();
      const { signal } = ended;
      const failure = await runSession({
        ...agent,
        instance,
        attachMs: attachTimeoutMs(performance.now() - detachedAt),
        reports,
        nats,
        counters,
        ended,
        endpoint: credentials.endpoint(),
        opened(open) {
          if (signal.aborted) return;
          [session, openedAt, lastCause] = [open, performance.now(), ""];
          log.info("attached to the hub");
          if (heartbeatWanted) heartbeatNow();
          decided();
        },
      });
      if (session) detachedAt = performance.now();
      session = undefined;
      decided();
      if (stopping.signal.aborted) return;
      if (hasCode(failure, "Unauthenticated")) credentials.check();
      if (messageOf(failure) !== lastCause)
        log.warn({ cause: messageOf(failure) }, "no session with the hub");
      lastCause = messageOf(failure);
      if (performance.now() - openedAt > 1000) failures = 0;
      await sleepBeforeRetry(backoffMs(failures, 3000), stopping.signal);
    }
  }

  async function caughtUp(question?: PruneQuestion): Promise<CatchUpResponse | undefined> {
    const over = new AbortController();
    const stalled = (async () => {
      for (let frames = -1; frames !== counters.accepted && !over.signal.aborted; ) {
        frames = counters.accepted;
        await sleep(stalledMs, over.signal);
      }
      return undefined;
    })();
    // If the session ends during the call, ask in the next: it may only have moved to another replica.
    const answered = (async () => {
      for (await attempt; session && !over.signal.aborted; await attempt) {
        const answer = await session.caughtUp(question).catch(() => undefined);
        if (answer) return answer;
        await sleep(250, over.signal);
      }
      return undefined;
    })();
    return Promise.race([answered, stalled]).finally(() => over.abort());
  }

  const running = run();
  return {
    report: reports.put,
    heartbeatNow,
    caughtUp,
    connected: () => session !== undefined && !nats.error(),
    counters: () => counters,
    async stop() {
      stopping.abort();
      ended.abort(new SpokeworkError("Cancelled", "the link is stopping"));
      await running;
      await nats.close();
    },
  };
}
