import { randomBytes } from "node:crypto";
import pLimit from "p-limit";
import type { Registry } from "prom-client";
import { type Announced, AnnouncedSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import type { Logger } from "../../shared/process/log.js";
import { eventTypes } from "../../shared/work/event-types.js";
import type { ApplySets } from "../applysets/apply-sets.js";
import { every } from "../model/every.js";
import { counterFromZero, metric } from "../model/metrics.js";
import {
  type Changed,
  holdMs,
  isSpent,
  nothingAnnounced,
  type Source,
  withEvent,
  withoutNews,
} from "./announced.js";
import type { EventLog } from "./event-log.js";
import { clusterSource } from "./sources/clusters.js";
import { followerSource } from "./sources/followers.js";
import { rolloutSource } from "./sources/rollouts.js";
import { workSource } from "./sources/works.js";

export interface RecorderDeps {
  applySets: ApplySets;
  events: EventLog;
  /** How long a subject must be quiet before its changes become one event. */
  delayMs: number;
  registry: Registry;
  log: Logger;
}

/** The subjects of one source that may have news. Times are by the monotonic clock. */
interface Queue {
  kind: string;
  source: Source;
  waiting: Map<string, { changingSince?: number; dueAt: number }>;
}

/** The longest wait for quiet, and the least time between a subject's repeated events, in delays. */
const delaysPerInterval = 12;
/** When everything fails at once, events must not take the store from statuses. The rest follow. */
const stepsPerRound = 20;
const tidyMs = 10 * 60_000;
const baselineKey = "baseline";

/**
 * Records an event wherever the fleet differs from what has been announced. Both are in the store, so a restart
 * repeats nothing and misses nothing. Every replica runs this, and one wins each event's place in the log.
 */
export function startRecorder({ applySets, events, delayMs, registry, log }: RecorderDeps): void {
  const { state, workSets } = applySets.fleet;
  const { store } = state;
  const table = store.table("announced", AnnouncedSchema);
  const intervalMs = delaysPerInterval * delayMs;
  const oneAtATime = pLimit(1);
  const help = "Events that this replica has recorded.";
  const recorded = counterFromZero(metric(registry, "events_total", help, "type"), eventTypes);
  const announcedOf = (subject: string): Announced => table.get(subject) ?? nothingAnnounced;

  function wake(): void {
    // The next regular round meets the same error, and logs it.
    if (oneAtATime.pendingCount === 0)
      oneAtATime(
        round,
        queues.filter(({ source }) => source.immediate),
      ).catch(() => undefined);
  }

  function openQueue(kind: string, start: (changed: Changed) => Source): Queue {
    const waiting: Queue["waiting"] = new Map();
    let source: Source | undefined;
    function changed(name: string): void {
      const now = performance.now();
      const changingSince = waiting.get(name)?.changingSince ?? now;
      waiting.set(name, { changingSince, dueAt: Math.min(now + delayMs, changingSince + intervalMs) });
      if (source?.immediate && source.next(name, announcedOf(`${kind}/${name}`))) queueMicrotask(wake);
    }
    function follow(subject: string, announced: Announced = nothingAnnounced): void {
      if (!subject.startsWith(`${kind}/`)) return;
      const name = subject.slice(kind.length + 1);
      source?.onAnnounced?.(name, announced);
      changed(name);
    }
    source = start(changed);
    for (const subject of table.keys()) follow(subject, table.get(subject));
    table.onChange(follow);
    return { kind, source, waiting };
  }

  /** A store from before events, or its backup, is full of old news. That is taken as known. */
  async function takeBaseline(): Promise<void> {
    for (const { kind, source, waiting } of queues) {
      await pLimit(16).map([...waiting.keys()], (name) =>
        table.update(`${kind}/${name}`, (announced = nothingAnnounced) => {
          const known = withoutNews(source, name, announced);
          return known === announced || table.get(baselineKey) ? undefined : known;
        }),
      );
    }
    await table.update(baselineKey, (marker) =>
      marker ? undefined : { ...nothingAnnounced, state: "taken" },
    );
  }

  /** An event is written first, and then what it announces. Any replica does the second before the next event. */
  function unfinishedEvent(): { subject: string; announced: Announced } | undefined {
    const last = events.all().at(-1);
    if (!last || announcedOf(last.subject).sequence >= last.sequence) return undefined;
    return { subject: last.subject, announced: withEvent(announcedOf(last.subject), last) };
  }

  /** Makes one write for the subject, or takes it off the queue, or sets when it is due again. True for a write. */
  async function advance({ kind, source, waiting }: Queue, name: string): Promise<boolean> {
    for (let open = unfinishedEvent(); open; open = unfinishedEvent()) {
      const { subject } = open;
      await table.update(subject, () => {
        const latest = unfinishedEvent();
        return latest?.subject === subject ? latest.announced : undefined;
      });
    }
    const subject = `${kind}/${name}`;
    const announced = announcedOf(subject);
    const step = source.next(name, announced);
    if (!step) {
      waiting.delete(name);
      return false;
    }
    if ("announced" in step) {
      await table.update(subject, (stored) => (stored === announced ? step.announced : undefined));
      return true;
    }
    const waitMs = source.immediate ? 0 : holdMs(announced, step.event, intervalMs, Date.now());
    if (waitMs > 0) {
      waiting.set(name, { dueAt: performance.now() + waitMs });
      return false;
    }
    const id = `evt_${randomBytes(12).toString("hex")}`;
    const event = {
      ...step.event,
      id,
      subject,
      sequence: events.lastSequence() + 1n,
      time: BigInt(Date.now()),
    };
    if (await events.append(event)) {
      recorded.inc({ type: event.type });
      await events.trim(Date.now());
    }
    return true;
  }

  async function round(served: readonly Queue[]): Promise<void> {
    // The differences stay, and become events once there is room.
    const { usedBytes, contentLimitBytes } = store.reserve.usage();
    if (usedBytes >= contentLimitBytes) return;
    if (!table.get(baselineKey)) await takeBaseline();
    let steps = 0;
    for (const queue of served) {
      const now = performance.now();
      for (const [name, { dueAt }] of queue.waiting) {
        if (steps >= stepsPerRound) return;
        if (queue.source.immediate || dueAt <= now) while (await advance(queue, name)) steps++;
      }
    }
  }

  async function tidy(): Promise<void> {
    await events.trim(Date.now());
    // Without its record, the last event would count as unfinished.
    const isRemovable = (subject: string): boolean =>
      isSpent(announcedOf(subject), Date.now()) && events.all().at(-1)?.subject !== subject;
    for (const subject of table.keys().filter(isRemovable))
      await table.update(subject, () => (isRemovable(subject) ? null : undefined));
  }

  /** In the order of their turn in a round. */
  const queues = [
    openQueue("workset", (changed) => rolloutSource(workSets, changed)),
    openQueue("clusters", (changed) => clusterSource(state, changed)),
    openQueue("applyset", (changed) => followerSource(applySets.records, changed)),
    openQueue("work", (changed) => workSource(state, changed)),
  ];
  wake();
  every(Math.min(1000, delayMs / 2), store.signal, log, "record an event", () => oneAtATime(round, queues));
  every(tidyMs, store.signal, log, "remove old events", tidy);
}
