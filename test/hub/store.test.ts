import { createHash, randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { sweep } from "../../hub/admin/garbage-collection.js";
import { registerCluster } from "../../hub/clusters/register.js";
import { openEventLog } from "../../hub/events/event-log.js";
import { initKeys } from "../../hub/identity/keys.js";
import { hubNatsEndpoint } from "../../hub/identity/nats-endpoint.js";
import { type HubState, openHubState } from "../../hub/index/hub-state.js";
import { openAuditStream } from "../../hub/store/audit-stream.js";
import { exportStore, importStore, type StoreEntry } from "../../hub/store/export-import.js";
import { addLeaderConsumer } from "../../hub/store/leader-consumer.js";
import { openStore, type Store } from "../../hub/store/store.js";
import { auditStream, blobStream, recordPrefix, recordStream } from "../../hub/store/streams.js";
import { applyStep, deleteStep } from "../../hub/works/steps.js";
import { writeWork } from "../../hub/works/write.js";
import { EventRecordSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { StampSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import { MembershipSchema } from "../../proto/gen/spokework/v1/membership_pb.js";
import { StatusRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { connectNats, type Nats } from "../../shared/nats/connect.js";
import { createLogger } from "../../shared/process/log.js";
import { eventually } from "../support/eventually.js";
import { startNats, type TestNats } from "../support/nats.js";
import { removeScratch, scratchDir } from "../support/scratch.js";

const log = createLogger("store", "silent");
const secret = randomBytes(32);
const digestOf = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
const counters = (store: Store) => store.table("counters", StampSchema);
const increment = (table: ReturnType<typeof counters>, key = "key") =>
  table.update(key, (old) => create(StampSchema, { revision: (old?.revision ?? 0n) + 1n }));

/** Replicas of the store, in this process, on a NATS of its own. The store is emptied after each test. */
function useNats(nodes: number) {
  const held = {} as { server: TestNats; nats: Nats; dir: string };
  let stores: Store[] = [];
  beforeAll(async () => {
    held.dir = await scratchDir();
    const keys = await initKeys(held.dir);
    held.server = await startNats(held.dir, { nodes });
    held.nats = await connectNats(await hubNatsEndpoint({ natsUrl: held.server.urls }, keys), "test");
  });
  afterEach(async () => {
    for (const store of stores) store.close();
    for (const name of nodes === 1 ? [recordStream, blobStream] : [])
      await stores[0]?.manager.streams.delete(name).catch(() => false);
    stores = [];
  });
  afterAll(async () => {
    await held.nats?.close();
    await held.server?.stop();
    await removeScratch(held.dir);
  });
  async function open(withSecret = secret): Promise<Store> {
    const store = await openStore({ nats: held.nats, secret: withSecret, replicas: nodes, log });
    stores.push(store);
    return store;
  }
  return { held, open };
}

describe("on one NATS server", () => {
  const { held, open } = useNats(1);

  test("the event log is a ring, in which one replica wins each place, and it drops old events", async () => {
    const stores = [await open(), await open()] as const;
    const event = (sequence: number, id = `${sequence}`) =>
      create(EventRecordSchema, { sequence: BigInt(sequence), id, time: BigInt(sequence) });
    const ring = stores[0].table("events", EventRecordSchema);
    for (const sequence of [3, 4, 5002]) await ring.update(`${sequence % 5000}`, () => event(sequence));
    await stores[1].catchUp();
    const logs = stores.map(openEventLog);
    const won = await Promise.all(logs.map((each, index) => each.append(event(5003, `of ${index}`))));
    expect(won.toSorted()).toEqual([false, true]);
    for (const each of logs)
      expect(each.all().map(({ id }) => id)).toEqual(["4", "5002", `of ${won.indexOf(true)}`]);
    await logs[0]!.trim(Date.now());
    expect(ring.keys()).toEqual(["3"]);
  });

  async function openState(): Promise<HubState> {
    const state = openHubState(await open());
    await registerCluster(state, "edge");
    return state;
  }

  const target = (name: string) => ({ cluster: "edge", name, author: "test" });
  function apply(state: HubState, name: string, bundle: Uint8Array, beforeCommit?: () => Promise<unknown>) {
    const content = { digest: digestOf(bundle), bundle, objects: 1, keepDigest: "" };
    return state.store.blobs.keep(content.digest, bundle, async () => {
      await beforeCommit?.();
      return writeWork(state, target(name), (known) => applyStep(known, { content }));
    });
  }
  const isStored = async (bundle: Uint8Array) =>
    (await open()).blobs.get(digestOf(bundle)).then(
      (bytes) => Buffer.compare(bytes, bundle) === 0,
      () => false,
    );

  test("any text is a key, and a removed key can be written again", async () => {
    const table = counters(await open());
    const keys = ["", "a.b", "*", ">", "a b\r\n", "%2E", "ü/\u{1f600}"];
    for (const key of keys) await increment(table, key);
    await table.update("*", () => null);
    const other = counters(await open());
    expect(other.keys()).toEqual(keys.filter((key) => key !== "*"));
    expect((await increment(other, "*"))?.revision).toBe(1n);
  });

  test("a replica whose consumer sends heartbeats but no records makes a new one", async () => {
    const [writer, reader] = [await open(), await open()];
    const { consumers } = reader.manager;
    const add = consumers.add.bind(consumers);
    // As on a NATS server whose copy of the stream has stopped following its leader.
    const mute = vi
      .spyOn(consumers, "add")
      .mockImplementationOnce((stream, config) =>
        add(stream, { ...config, filter_subject: `${recordPrefix(Number(reader.epoch))}.none` }),
      );
    await held.nats.connection.reconnect();
    await eventually(async () => mute.mock.settledResults[0]?.type === "fulfilled");

    await increment(counters(writer));
    await expect(reader.catchUp()).rejects.toThrow("its changes do not arrive");
    await reader.catchUp();
    expect(counters(reader).get("key")?.revision).toBe(1n);
  });

  test("a record that no hub wrote is not believed", async () => {
    const store = await open();
    await increment(counters(store), "real");
    const prefix = `${recordPrefix(Number(store.epoch))}.counters`;
    const { data } = await store.manager.streams.getMessage(recordStream, { last_by_subj: `${prefix}.real` });
    await store.jetStream.publish(`${prefix}.copied`, data);
    await store.catchUp();
    expect([counters(store).keys(), store.records.forged()]).toEqual([["real"], 1]);
  });

  test("a store of another secret or a newer format is refused by name", async () => {
    const { manager } = await open();
    await expect(open(randomBytes(32))).rejects.toThrow("another secret");
    await manager.streams.update(recordStream, { description: '{"format":3,"what":"ever"}' });
    await expect(open()).rejects.toThrow("format 3");
  });

  test("a full store refuses writes, keeps what it has, and goes on once there is room", async () => {
    const store = await open();
    const table = counters(store);
    await increment(table);
    await store.manager.streams.update(recordStream, { max_bytes: 160 });
    await expect(increment(table, "another")).rejects.toMatchObject({ code: "ResourceExhausted" });
    await store.manager.streams.update(recordStream, { max_bytes: -1 });
    await increment(table, "another");
    expect(table.keys()).toEqual(["key", "another"]);
  });

  test("a replica carries on across a restart of NATS, and gives up a store that was replaced", async () => {
    const store = await open();
    await increment(counters(store));
    await held.server.hold("nats");
    await held.server.release("nats");
    await eventually(() => increment(counters(store)));
    await store.manager.streams.delete(recordStream);
    const fresh = await open();
    await expect(increment(counters(store), "late")).rejects.toMatchObject({ code: "Unavailable" });
    await fresh.catchUp();
    expect([store.signal.aborted, counters(fresh).keys()]).toEqual([true, []]);
  });

  test("a connection comes back although the clock was set back since it was made", async () => {
    for (const aheadMs of [7_200_000, 0]) {
      const clock = vi.spyOn(Date, "now");
      if (aheadMs) clock.mockReturnValue(Date.now() + aheadMs);
      const back = new Promise((resolve) => held.nats.onChange(() => held.nats.error() || resolve(true)));
      await held.nats.connection.reconnect();
      await back.finally(() => clock.mockRestore());
    }
    expect((await increment(counters(await open())))?.revision).toBe(1n);
  });

  test("a dial that timed out on a frozen NATS does not upset the connection that follows it", async () => {
    const pid = Number(readFileSync(join(held.server.dir, "run", `${held.server.names[0]}.pid`), "utf8"));
    process.kill(pid, "SIGSTOP");
    await held.nats.connection.reconnect();
    await delay(7000).finally(() => process.kill(pid, "SIGCONT"));
    await eventually(() => !held.nats.error());
    const changes: string[] = [];
    const stop = held.nats.onChange(() => changes.push(held.nats.error()));
    // NATS closes a connection that does not log in within 10 s.
    await delay(11_500).finally(stop);
    expect(changes).toEqual([]);
  });

  test("a bundle of many works is stored once, and not in the clear", async () => {
    const state = await openState();
    const bundle = Buffer.from("telltale");
    for (const name of ["a", "b", "c"]) await apply(state, name, bundle);
    expect((await state.store.manager.streams.info(blobStream)).state).toMatchObject({
      messages: 1,
      last_seq: 1,
    });
    const { data } = await state.store.manager.streams.getMessage(blobStream, { seq: 1 });
    expect(Buffer.from(data).includes(bundle)).toBe(false);
  });

  test("a bundle that nobody asks for leaves the replica's memory", async () => {
    const state = await openState();
    const bundle = Buffer.from("idle");
    await apply(state, "web", bundle);
    await state.store.manager.streams.purge(blobStream);
    expect(await state.store.blobs.get(digestOf(bundle))).toHaveLength(bundle.length);
    const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 121_000);
    await delay(5);
    const later = state.store.blobs.get(digestOf(bundle)).finally(() => clock.mockRestore());
    await expect(later).rejects.toMatchObject({ code: "DataLoss" });
  });

  test("collection takes only the bundles that have left the history", async () => {
    const state = await openState();
    const bundles = Array.from({ length: 12 }, (_, i) => randomBytes(i < 3 ? 600_000 : 10));
    for (const bundle of bundles) await apply(state, "web", bundle);
    expect([await state.store.blobs.collect(), await state.store.blobs.collect()]).toEqual([0, 2]);
    expect(await Promise.all(bundles.slice(0, 4).map(isStored))).toEqual([false, false, true, true]);
  });

  test("a collection that fails half way is finished by the next call, which takes nothing newer", async () => {
    const state = await openState();
    const { blobs, manager } = state.store;
    const bundles = Array.from({ length: 23 }, () => randomBytes(10));
    for (const bundle of bundles.slice(0, 12)) await apply(state, "web", bundle);
    await blobs.collect();
    for (const bundle of bundles.slice(12)) await apply(state, "web", bundle);
    vi.spyOn(manager.streams, "deleteMessage").mockRejectedValueOnce(new Error("TIMEOUT"));
    await expect(blobs.collect()).rejects.toThrow("TIMEOUT");
    await blobs.collect();
    expect(await Promise.all(bundles.map(isStored))).toEqual(bundles.map((_, index) => index >= 12));
  });

  test("a commit keeps its bundle even if whole collections run between the upload and the commit", async () => {
    const [writer, collector] = [await openState(), await openState()];
    const bundle = randomBytes(10);
    await apply(writer, "web", bundle, async () => {
      await collector.store.blobs.collect();
      expect(await collector.store.blobs.collect()).toBe(1);
    });
    expect(await isStored(bundle)).toBe(true);
  });

  test("a finished deletion is cleared away after a day, and an unfinished one never", async () => {
    const state = await openState();
    for (const name of ["finished", "unfinished"]) {
      await apply(state, name, randomBytes(10));
      await writeWork(state, target(name), (known) => deleteStep(known, {}));
    }
    const { specStamp } = state.works.get("edge/finished")!.head!;
    await state.statuses.update("edge/finished", () => create(StatusRecordSchema, { specStamp, gone: true }));
    await sweep(state, Date.now());
    expect(state.works.keys()).toHaveLength(2);
    const other = await openState();
    await sweep(state, Date.now() + 25 * 3_600_000);
    expect([state.works.keys(), state.statuses.keys()]).toEqual([["edge/unfinished"], []]);
    // This replica still remembers the mark of the removal, which is no longer in the stream.
    await other.store.catchUp();
    await apply(other, "finished", randomBytes(10));
    expect((await openState()).works.get("edge/finished")?.head?.generation).toBe(1);
  });

  test("the record of an expired work stays while an apply set would create the work again", async () => {
    const state = await openState();
    await apply(state, "job", randomBytes(10));
    const membership = create(MembershipSchema, { applySet: "prod" });
    await writeWork(state, target("job"), (known) => ({
      ...deleteStep(known, { expired: true })!,
      membership,
    }));
    const { specStamp } = state.works.get("edge/job")!.head!;
    await state.statuses.update("edge/job", () => create(StatusRecordSchema, { specStamp, gone: true }));
    await sweep(state, Date.now() + 25 * 3_600_000);
    expect(state.works.keys()).toEqual(["edge/job"]);
    await state.works.update("edge/job", (record) => ({ ...record!, membership: undefined }));
    await sweep(state, Date.now() + 25 * 3_600_000);
    expect(state.works.keys()).toEqual([]);
  });

  test("an export goes on past a bundle that the store has lost, and names it", async () => {
    const state = await openState();
    const [lost, kept] = [randomBytes(100), randomBytes(100)];
    await apply(state, "lost", lost);
    await state.store.manager.streams.purge(blobStream);
    await apply(state, "kept", kept);
    const missing: string[] = [];
    const keys: string[] = [];
    for await (const { key } of exportStore(state.store, (digest) => missing.push(digest))) keys.push(key);
    expect(missing).toEqual([digestOf(lost)]);
    expect(keys).toEqual(expect.arrayContaining([`${digestOf(kept)}.0`, "edge/lost", "edge/kept"]));
  });

  test("an export restores into an empty store, in a new epoch, which no hub opens half-filled", async () => {
    const state = await openState();
    const bundle = randomBytes(700_000);
    await apply(state, "web", bundle);
    const entries: StoreEntry[] = [];
    for await (const entry of exportStore(state.store, expect.unreachable)) entries.push(entry);
    const options = { nats: held.nats, secret, replicas: 1, backupEpoch: state.store.epoch };
    async function* replay(damaged = false): AsyncIterable<StoreEntry> {
      yield* entries;
      if (damaged) throw new Error("damaged");
    }
    await expect(importStore(options, replay())).rejects.toThrow("not empty");

    for (const name of [recordStream, blobStream]) await state.store.manager.streams.delete(name);
    await expect(importStore(options, replay(true))).rejects.toThrow("damaged");
    await expect(open()).rejects.toThrow("a restore has not finished");
    await importStore(options, replay());
    const restored = await openState();
    expect(restored.store.epoch).toBeGreaterThan(state.store.epoch);
    expect([restored.works.get("edge/web"), await isStored(bundle)]).toEqual([
      state.works.get("edge/web"),
      true,
    ]);
  });
});

describe("on three NATS servers", () => {
  const { held, open } = useNats(3);

  test("every replica reads the leader's copy of the stream, also after the leader has changed", async () => {
    const stores = [];
    for (let count = 0; count < 4; count++) stores.push(await eventually(open));
    const { manager } = stores[0]!;
    const leader = async () => (await manager.streams.info(recordStream)).cluster?.leader;
    async function readFromLeader() {
      const consumers = await manager.consumers.list(recordStream).next();
      const servers = consumers.filter((each) => each.push_bound).map((each) => each.cluster?.leader);
      expect(servers).toEqual(Array(4).fill(await leader()));
    }
    await eventually(readFromLeader, 20_000);
    const first = await leader();
    await held.nats.connection.request(`$JS.API.STREAM.LEADER.STEPDOWN.${recordStream}`);
    await eventually(async () => ![first, undefined].includes(await leader()));
    await eventually(readFromLeader, 20_000);
    await increment(counters(stores[0]!), "moved");
    for (const store of stores) {
      await store.catchUp();
      expect(counters(store).get("moved")?.revision).toBe(1n);
    }
  });

  test("a reader that never gets the leader's copy fails, and leaves no consumer on a follower", async () => {
    const store = await eventually(open);
    await eventually(() => openAuditStream(store));
    const reading = { stream: auditStream, from: 1, leader: "no-such-server" };
    await expect(addLeaderConsumer(store.manager, reading)).rejects.toThrow("only a follower's copy");
    await eventually(async () => expect(await store.manager.consumers.list(auditStream).next()).toEqual([]));
  });

  test("the audit log is read from the leader's copy too, and a read ends where the log was cleared", async () => {
    const store = await eventually(open);
    const audit = await eventually(() => openAuditStream(store));
    const entries = Array.from({ length: 10_500 }, (_, index) => String(index));
    for (let at = 0; at < entries.length; at += 500)
      await Promise.all(entries.slice(at, at + 500).map((text) => audit.append(Buffer.from(text))));
    const { consumers } = store.jetStream;
    const get = consumers.get.bind(consumers);
    const servers = new Set();
    consumers.get = async (...named) => {
      const consumer = await get(...named);
      servers.add((await consumer.info(true)).cluster?.leader);
      return consumer;
    };
    async function read(first: number, last: number, meanwhile = async () => {}): Promise<string[]> {
      const texts = [];
      for await (const bytes of audit.read(first, last))
        if (texts.push(Buffer.from(bytes).toString()) === 1) await meanwhile();
      return texts;
    }
    const { first, last } = await audit.range();
    const all = await read(first, last);
    expect(all.toSorted()).toEqual(entries.toSorted());
    for (let index = 0; index < 5; index++)
      expect(await read(first + index, first + index + 1)).toEqual(all.slice(index, index + 2));
    expect([...servers]).toEqual([(await store.manager.streams.info(auditStream)).cluster?.leader]);
    expect(await read(first, last, audit.clear)).toEqual(all.slice(0, 10_000));
  });

  test("two replicas lose no acknowledged increment while the stream's leader is killed", async () => {
    const stores = [await eventually(open), await eventually(open)];
    const tables = stores.map(counters);
    let [acknowledged, failed] = [0, 0];
    const burst = () =>
      Promise.all(
        tables.map(async (table) => {
          for (let i = 0; i < 40; i++)
            await increment(table).then(
              () => acknowledged++,
              () => failed++,
            );
        }),
      );
    await burst();
    expect([tables.map((table) => table.get("key")!.revision).includes(80n), failed]).toEqual([true, 0]);

    const { cluster } = await stores[0]!.manager.streams.info(recordStream);
    await Promise.all([burst(), held.server.hold(cluster!.leader!)]);
    for (const store of stores) await eventually(store.catchUp, 20_000);
    const [first, second] = tables.map((table) => Number(table.get("key")!.revision));
    expect(first).toBe(second);
    expect(acknowledged).toBeGreaterThan(150);
    expect(first).toBeGreaterThanOrEqual(acknowledged);
  });
});
