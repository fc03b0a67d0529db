import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { JsonObject } from "../../shared/base/json.js";
import { workRecord } from "./records.js";
import { decodeRecords, isGroup, type Parts, recordsPerGroup } from "./secret-format.js";
import { createSecretStore, type SecretStore } from "./secret-store.js";
import type { RestoreGuard, StateSecrets } from "./state-secrets.js";

type Outcome = "stored" | "refused" | "answer lost";
type Cluster = Map<string, JsonObject>;

/** A store on Secrets in memory. `outcome` decides each write; `data` is absent for a delete. */
function storeOn(cluster: Cluster, outcome: (name: string, data?: JsonObject) => Outcome = () => "stored") {
  const versions = new Map<string, string>();
  const writes: string[] = [];
  async function write(name: string, data?: JsonObject): Promise<void> {
    await new Promise(setImmediate);
    const result = outcome(name, data);
    writes.push(name);
    if (result !== "refused" && data) cluster.set(name, { data });
    else if (result !== "refused") cluster.delete(name);
    if (result !== "stored") throw new Error(result);
  }
  const secrets: StateSecrets = {
    guard: { versions, suspended: () => false } as Partial<RestoreGuard> as RestoreGuard,
    put: write,
    drop: write,
    isLost: async (name) => !cluster.has(name),
    async readAll() {
      for (const name of cluster.keys()) versions.set(name, "1");
      return { copies: decodeRecords(cluster), changed: new Set() };
    },
  };
  return { ...createSecretStore(secrets), writes };
}

const [a, b, c] = ["a", "b", "c"].map(workRecord) as [string, string, string];
const state = (text: string, bytes = 0): Parts => ({ state: Buffer.from(text.padEnd(bytes)) });
const saveAll = (store: SecretStore, records: string[], parts: Parts) =>
  Promise.all(records.map((record) => store.save(record, parts)));

/** What a new leader would find. */
async function found(cluster: Cluster): Promise<Record<string, string | undefined>> {
  const records = await storeOn(new Map(cluster)).load();
  return Object.fromEntries([...records].map(([name, parts]) => [name, parts.state?.toString().trim()]));
}

test("works that are first saved together share each write, and the last to go takes the Secret along", async () => {
  const cluster: Cluster = new Map();
  const store = storeOn(cluster);
  const records = Array.from({ length: 2 * recordsPerGroup }, (_, index) => workRecord(`w${index}`));
  for (const text of ["1", "2"]) await saveAll(store, records, state(text));
  expect(store.writes).toHaveLength(4);
  expect(Object.values(await found(cluster))).toEqual(records.map(() => "2"));
  await Promise.all(records.map(store.remove));
  expect(cluster.size).toBe(0);
});

test("the ledger, a large work and one that comes alone get Secrets of their own, and keep them", async () => {
  const cluster: Cluster = new Map();
  const store = storeOn(cluster);
  const ledger = "spokework-ledger";
  await Promise.all([saveAll(store, [ledger, a], state("1")), store.save(b, state("1", 40_000))]);
  const next = storeOn(cluster);
  await next.load();
  await saveAll(next, [ledger, a, b], state("2"));
  expect([...cluster.keys()].sort()).toEqual([ledger, a, b]);
  expect([...cluster.values()].map(({ data }: any) => atob(data.format))).toEqual(["1", "1", "1"]);
});

test.each([32 * 1024, 96 * 1024, 2 ** 21])(
  "a group whose parts grow to %i bytes fits a Secret",
  async (bytes) => {
    const cluster: Cluster = new Map();
    const store = storeOn(cluster);
    const records = Array.from({ length: recordsPerGroup }, (_, index) => workRecord(`${index}`.repeat(253)));
    await saveAll(store, records, state("1"));
    const part = randomBytes(bytes);
    await saveAll(store, records, { state: part, teamBundle: part, waiting: part });
    for (const { data } of cluster.values()) {
      const sizes = Object.values(data as object).map((text) => Buffer.byteLength(text, "base64"));
      expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(2 ** 20);
    }
    const loaded = await storeOn(cluster).load();
    expect(records.every((record) => part.equals(loaded.get(record)!.waiting!))).toBe(true);
  },
);

test("a work whose content or chunks are refused does not hold up the others of its group", async () => {
  const cluster: Cluster = new Map();
  const store = storeOn(cluster, (name, data) =>
    !isGroup(name) || Object.values(data ?? {}).includes(btoa("bad")) ? "refused" : "stored",
  );
  await saveAll(store, [a, b, c], state("1"));
  await expect(store.save(a, state("bad"))).rejects.toThrow("refused");
  const large = expect(store.save(b, state("2", 40_000))).rejects.toThrow("refused");
  await Promise.all([large, store.save(c, state("2"))]);
  expect(await found(cluster)).toEqual({ [a]: "1", [b]: "1", [c]: "2" });
});

test("a deleted group names all its records, and damage to one record leaves the others", async () => {
  const cluster: Cluster = new Map();
  const store = storeOn(cluster);
  await saveAll(store, [a, b], state("1"));
  const [name, { data }] = [...cluster][0] as [string, any];
  for (const key of Object.keys(data).filter((each) => each !== "format")) {
    // A flipped bit can turn one work's name into another's.
    const damaged = { ...data, [key]: btoa(data[key] === btoa(a) ? b : a) };
    expect(Object.values(await found(new Map([[name, { data: damaged }]]))).filter(Boolean)).toEqual(["1"]);
  }
  cluster.clear();
  expect(await store.verify(name)).toEqual([a, b]);
});

test.each([
  ["a new leader believes neither", true, undefined],
  ["a running one believes its own", false, "new"],
])("of two copies of a record %s, and its next save leaves one", async (_name, restarts, believed) => {
  const [cluster, late]: [Cluster, Cluster] = [new Map(), new Map()];
  await saveAll(storeOn(late), [a, b], state("old"));
  const running = storeOn(cluster);
  await running.save(a, state("new"));
  for (const [name, secret] of late) cluster.set(name, secret);

  const store = restarts ? storeOn(cluster) : running;
  expect((await store.reload()).records.get(a)?.state?.toString()).toBe(believed);
  await store.save(a, state("newer"));
  expect(await found(cluster)).toEqual({ [a]: "newer", [b]: "old" });
});

test("whatever fails, a crash at any write finds each record as last acknowledged or as tried since", async () => {
  const change = fc.record({
    record: fc.constantFrom(a, b, c),
    bytes: fc.constantFrom(undefined, 0, 0, 40_000),
  });
  const round = fc.record({
    changes: fc.uniqueArray(change, { selector: ({ record }) => record }),
    restarts: fc.boolean(),
  });
  const outcomes = fc.array(fc.constantFrom<Outcome>("stored", "stored", "refused", "answer lost"), {
    size: "medium",
  });
  const property = fc.asyncProperty(fc.array(round), outcomes, async (rounds, planned) => {
    const cluster: Cluster = new Map();
    const allowed = new Map([a, b, c].map((record) => [record, ["absent"]]));
    const wrong: string[] = [];
    function crash(): void {
      const copies = decodeRecords(cluster);
      for (const [record, versions] of allowed) {
        const texts = copies.flatMap((copy) => (copy.record === record ? `${copy.parts.state}`.trim() : []));
        if (!versions.includes(texts.join(" and ") || "absent")) wrong.push(`${record}: ${texts}`);
      }
    }
    const unused = [...planned];
    function outcome(): Outcome {
      crash();
      return unused.shift() ?? "stored";
    }
    let store = storeOn(cluster, outcome);
    for (const [index, { changes, restarts }] of rounds.entries()) {
      if (restarts) {
        store = storeOn(cluster, outcome);
        await store.load();
      }
      await Promise.allSettled(
        changes.map(async ({ record, bytes }) => {
          const version = bytes === undefined ? "absent" : `${index}`;
          allowed.get(record)!.push(version);
          await (bytes === undefined ? store.remove(record) : store.save(record, state(version, bytes)));
          allowed.set(record, [version]);
        }),
      );
      crash();
    }
    expect(wrong).toEqual([]);
  });
  await fc.assert(property, { seed: 7, numRuns: 500 });
});
