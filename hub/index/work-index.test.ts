import { create } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  ClusterRecordSchema,
  PresenceRecordSchema,
  StatusRecordSchema,
  WorkRecordSchema,
} from "../../proto/gen/spokework/v1/store_pb.js";
import { condition } from "../../shared/work/condition.js";
import type { Store } from "../store/store.js";
import type { Table } from "../store/table.js";
import { failedWorksOf, statusSummaryOf, summaryCountsOf } from "./status-summary.js";
import { epoch, stamp } from "./work.fixture.js";
import { openIndex, type Tables } from "./work-index.js";

function tableInMemory<Value>(): Table<Value> & { put(key: string, value: Value | undefined): void } {
  let hear: Parameters<Table<Value>["onChange"]>[0] = () => undefined;
  let revision = 0;
  return {
    get: () => undefined,
    keys: () => [],
    values: () => [],
    revision: () => 0,
    update: () => Promise.reject(new Error("the index writes nothing")),
    onChange(listener) {
      hear = listener;
      return () => undefined;
    },
    put: (key, value) => hear(key, value, ++revision),
  };
}

const cluster = fc.constantFrom("a", "b");
const key = fc.tuple(cluster, fc.constantFrom("db", "web", "job")).map((parts) => parts.join("/"));
const anyStamp = fc.constantFrom(1, 2).map((revision) => stamp(revision));
const orRemoved = <Value>(value: fc.Arbitrary<Value>) => fc.option(value, { nil: undefined });
const words = ["/x/", "/y/", "/z/"];

const work = fc
  .record({ specStamp: anyStamp, tombstone: fc.constantFrom(undefined, undefined, {}), digest: cluster })
  .map((head) => create(WorkRecordSchema, { head }));
const status = fc
  .record({
    specStamp: anyStamp,
    gone: fc.constantFrom(false, false, true),
    objectNames: fc.constantFrom(...words, "/x/y/", ""),
    errorTypes: fc.constantFrom([], ["Invalid"]),
    status: fc.constantFrom("True" as const, "False" as const).map((truth) => ({
      conditions: ["Applied", "Ready"].map((type) => condition(type, truth, type)),
    })),
  })
  .map((fields) => create(StatusRecordSchema, fields));
const record = fc
  .boolean()
  .map((paused) =>
    create(ClusterRecordSchema, { policy: paused ? { pause: {}, pauseStamp: stamp(1) } : {} }),
  );
const presence = fc
  .constantFrom(false, false, true)
  .map((outOfTouch) => create(PresenceRecordSchema, { outOfTouch }));

const write = fc.oneof(
  fc.tuple(fc.constant("works" as const), key, orRemoved(work)),
  fc.tuple(fc.constant("statuses" as const), key, orRemoved(status)),
  fc.tuple(fc.constant("clusters" as const), cluster, orRemoved(record)),
  fc.tuple(fc.constant("presence" as const), cluster, orRemoved(presence)),
);

test("after any writes, the counts, the failed works and the index by object equal a scan", () => {
  const categories = new Set<string>();
  const property = fc.property(fc.array(write, { minLength: 40, maxLength: 40 }), (writes) => {
    const [works, statuses, clusters, presence] = Array.from({ length: 4 }, () => tableInMemory<unknown>());
    const tables = { works, statuses, clusters, presence };
    const store = {
      epoch,
      blobs: { count: () => undefined },
      records: { rows: () => ({ removed: new Map() }) },
    };
    const index = openIndex(store as unknown as Store, tables as unknown as Tables);
    for (const [table, key, value] of writes) {
      tables[table]?.put(key, value);
      for (const cluster of index.clusters.values()) {
        const scanned = [...cluster.works.values()].flatMap((work) => {
          const summary = statusSummaryOf({ ...work, summary: undefined }, epoch);
          return summary ? [{ name: work.name, summary }] : [];
        });
        const counted = [...summaryCountsOf(cluster, epoch)].flatMap(([summary, count]) =>
          Array(count).fill(JSON.stringify(summary)),
        );
        expect(counted.sort()).toEqual(scanned.map(({ summary }) => JSON.stringify(summary)).sort());
        const failed = scanned.filter(({ summary }) => summary.category === "failed");
        const namesOf = (some: Iterable<{ name: string }>) => Array.from(some, ({ name }) => name).sort();
        expect(namesOf(failedWorksOf(cluster, epoch))).toEqual(namesOf(failed));
        for (const { summary } of scanned) categories.add(summary.category);
      }
    }
    const all = [...index.clusters.values()].flatMap((each) => [...each.works.values()]);
    for (const word of words) {
      const holds = (names: string): boolean => names === "" || names.includes(word);
      const scanned = all.filter(({ reported }) => reported && holds(reported.objectNames));
      expect(index.worksWith(holds)).toEqual([...new Set(scanned.map(({ name }) => name))].sort());
    }
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
  expect(categories.size).toBe(8);
});
