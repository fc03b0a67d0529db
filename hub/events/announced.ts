import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  type Announced,
  AnnouncedSchema,
  type EventRecord,
  EventRecordSchema,
} from "../../proto/gen/spokework/v1/event_pb.js";

/** An event to record, or what is announced once something that no longer exists is forgotten. */
export type Step = { event: EventRecord } | { announced: Announced };

/** Compares one kind of subject with what has been announced of it. */
export interface Source {
  /** Its events are neither grouped nor spaced out. */
  immediate?: boolean;
  /** Undefined when nothing is left to say. */
  next(name: string, announced: Announced): Step | undefined;
  /** Called with what the store holds at the start, and with each later write by any replica. */
  onAnnounced?(name: string, announced: Announced): void;
}

/** A source calls this for each subject that may have news, also at its start. */
export type Changed = (name: string) => void;

export const nothingAnnounced: Announced = create(AnnouncedSchema);

const recoveries = ["WorkRecovered", "ClusterInTouch"];

/** An event that comes this soon after the subject's last one continues its streak. */
const streakGapMs = 10 * 60_000;
/** From this many on, the subject counts as flapping. */
const flappingStreak = 4;

const maxLabels = 64;

export function eventStep(fields: MessageInitShape<typeof EventRecordSchema>): Step {
  return { event: create(EventRecordSchema, fields) };
}

/** As many labels as an event keeps, so that it fits in one NATS message. */
export function keptLabels(labels: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).sort().slice(0, maxLabels));
}

/** What has been announced once the event is recorded. */
export function withEvent(announced: Announced, event: EventRecord): Announced {
  const { sequence, type, time, state, generation } = event;
  const clusters = new Map(Object.entries(announced.clusters));
  for (const [cluster, revision] of event.parts.flatMap((part) => Object.entries(part.clusters))) {
    if (recoveries.includes(type)) clusters.delete(cluster);
    else clusters.set(cluster, revision);
  }
  const streak = time - announced.time < streakGapMs ? announced.streak + 1 : 1;
  return create(AnnouncedSchema, {
    ...{ sequence, type, time, state, generation, streak },
    clusters: Object.fromEntries(clusters),
  });
}

/** What is announced if all the news is taken as known, without any event. */
export function withoutNews(source: Source, name: string, announced: Announced): Announced {
  let known = announced;
  for (let step = source.next(name, known); step; step = source.next(name, known))
    known = "event" in step ? { ...withEvent(known, step.event), type: "", streak: 0 } : step.announced;
  return known;
}

/**
 * How long the event must wait. More of the same, as when a failure spreads, and every event of a subject that
 * flaps, come at most once in the interval.
 */
export function holdMs(announced: Announced, event: EventRecord, intervalMs: number, now: number): number {
  if (announced.type !== event.type && announced.streak < flappingStreak) return 0;
  // Another replica's clock may have been far ahead.
  return Math.max(0, intervalMs - Math.abs(now - Number(announced.time)));
}

/** Whether the record says nothing that a later event depends on. */
export function isSpent({ clusters, state, time }: Announced, now: number): boolean {
  return !state && Object.keys(clusters).length === 0 && now - Number(time) > streakGapMs;
}
