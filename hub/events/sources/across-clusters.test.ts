import { create, toBinary } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  type Announced,
  AnnouncedSchema,
  type EventRecord,
  EventRecordSchema,
} from "../../../proto/gen/spokework/v1/event_pb.js";
import { nothingAnnounced, withEvent, withoutNews } from "../announced.js";
import { nextAcrossClusters, type Observation, trackAcrossClusters } from "./across-clusters.js";

const types = { failed: "WorkFailed", healthy: "WorkRecovered" };
const failed: Observation = { is: "failed", revision: 1n, reason: "Invalid" };
const clustersOf = ({ parts }: EventRecord): string[] =>
  parts.flatMap(({ clusters }) => Object.keys(clusters));

function eventsOf(observed: Record<string, Observation>, before: Record<string, bigint> = {}) {
  let announced = create(AnnouncedSchema, { clusters: before });
  const events: EventRecord[] = [];
  for (;;) {
    const step = nextAcrossClusters(types, "web", announced, new Map(Object.entries(observed)));
    if (!step) return { events, announced };
    if ("event" in step) events.push(step.event);
    announced = "event" in step ? withEvent(announced, step.event) : step.announced;
  }
}

test.each<[string, Record<string, Observation>, Record<string, bigint>, string[], string[]]>([
  ["a failure", { a: failed }, {}, ["WorkFailed a"], ["a"]],
  ["a known failure", { a: { ...failed, reason: "Forbidden" } }, { a: 1n }, [], ["a"]],
  ["the next generation's failure", { a: { ...failed, revision: 2n } }, { a: 1n }, ["WorkFailed a"], ["a"]],
  ["a failure that spreads", { a: failed, b: failed }, { a: 1n }, ["WorkFailed b"], ["a", "b"]],
  ["a recovery", { a: { is: "healthy" }, b: { is: "healthy" } }, { a: 1n }, ["WorkRecovered a"], []],
  ["no evidence", { a: { is: "unknown" } }, { a: 1n }, [], ["a"]],
  ["a deleted work", { a: { is: "gone" } }, { a: 1n }, [], []],
  ["a cluster named like a method", { constructor: failed }, {}, ["WorkFailed constructor"], ["constructor"]],
])("%s", (_name, observed, before, expected, open) => {
  const { events, announced } = eventsOf(observed, before);
  expect(events.map((event) => `${event.type} ${clustersOf(event)}`)).toEqual(expected);
  expect(Object.keys(announced.clusters)).toEqual(open);
});

function onEach(count: number, name: (index: number) => string, more: (index: number) => object) {
  return Object.fromEntries(Array.from({ length: count }, (_, i) => [name(i), { ...failed, ...more(i) }]));
}

test("500 clusters whose messages all differ are one small event", () => {
  const observed = onEach(
    500,
    (i) => `edge-${i}`,
    (i) => ({ message: `pod web-${i} ${"x".repeat(280)}` }),
  );
  const { events } = eventsOf(observed);
  expect(events.map((event) => clustersOf(event).length)).toEqual([500]);
  expect(toBinary(EventRecordSchema, events[0]!).length).toBeLessThan(15_000);
});

test("with the longest names and labels, every record fits in one NATS message", () => {
  const labels = Object.fromEntries(Array.from({ length: 100 }, (_, i) => [`${i}`.padEnd(300, "k"), "v"]));
  const observed = onEach(
    4000,
    (i) => `${i}`.padEnd(253, "c"),
    (i) => ({ revision: 2n ** 62n, labels: i < 30 ? { ...labels, "0": `${i}` } : {} }),
  );
  const { events, announced } = eventsOf(observed);
  const sizes = events.map((event) => toBinary(EventRecordSchema, event).length);
  expect(Math.max(...sizes, toBinary(AnnouncedSchema, announced).length)).toBeLessThan(1_000_000);
  expect(events.flatMap(clustersOf)).toHaveLength(3000);
});

test("whatever happens, and however often the hub restarts, what is announced catches up with the fleet", () => {
  const cluster = fc.constantFrom("a", "b", "c");
  const is = fc.constantFrom("failed" as const, "healthy" as const, "gone" as const);
  const action = fc.oneof(fc.record({ cluster, is }), fc.constantFrom("record" as const, "restart" as const));
  const property = fc.property(fc.array(action, { maxLength: 40 }), (actions) => {
    const fleet = new Map<string, Observation>();
    let announced: Announced = nothingAnnounced;
    let queued = false;
    function start() {
      const started = trackAcrossClusters(
        types,
        (_name, each) => fleet.get(each)!,
        () => {
          queued = true;
        },
      );
      for (const each of fleet.keys()) started.note("web", each);
      started.onAnnounced?.("web", announced);
      return started;
    }
    let source = start();
    for (const each of [...actions, "record" as const]) {
      if (each === "restart") source = start();
      else if (each !== "record") {
        fleet.set(each.cluster, { is: each.is });
        if (each.is === "failed" || source.isTracked("web", each.cluster)) source.note("web", each.cluster);
      } else if (queued) {
        announced = withoutNews(source, "web", announced);
        source.onAnnounced?.("web", announced);
        queued = false;
      }
    }
    const failing = [...fleet].filter(([, { is }]) => is === "failed").map(([name]) => name);
    expect(Object.keys(announced.clusters).sort()).toEqual(failing.sort());
    expect(start().next("web", announced)).toBeUndefined();
  });
  fc.assert(property, { seed: 16, numRuns: 500 });
});
