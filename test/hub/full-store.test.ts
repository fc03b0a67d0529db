import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { blobPrefix, blobStream } from "../../hub/store/streams.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { outcomeOf } from "../support/callers.js";
import { eventually } from "../support/eventually.js";
import { metric } from "../support/hub-replicas.js";
import { withJetStream } from "../support/jetstream.js";
import type { SimulatedCluster } from "../support/simulated-cluster.js";
import {
  bulk,
  configMap,
  type SimulatedFleet,
  shown,
  startSimulatedFleet,
} from "../support/simulated-fleet.js";
import { workloadSource } from "../support/workload-source.js";

const mebibyte = 2 ** 20;
/** No event matches, so it dials nothing. */
const notifier = { name: "ops", spec: { team: "nobody", slack: { url: "http://127.0.0.1/unused" } } };

describe.each([1, 3])("on %i NATS servers with 12 MiB each", (nodes) => {
  let fleet: SimulatedFleet;
  let agent: SimulatedCluster;
  let stored = 0;
  const client = () => fleet.clients[0];
  const work = (name: string | number) => ({ cluster: "edge", name: `w-${name}` });
  const applyBulk = (name: string | number) =>
    fleet.clients[stored % 2]!.apply({ ...work(name), manifests: bulk(1) });
  const doctor = async () => /hub -> store +(.*)/.exec((await fleet.env.cli(["doctor"])).stdout)?.[1];
  const check = (replica: 0 | 1) => fleet.clients[replica].connection.stub(AdminService).checkHub({});

  /** Restarts NATS with this limit, and the hubs too if asked. */
  async function limitTo(max_file_store: number, hubs: string[] = []): Promise<void> {
    const { env } = fleet;
    const servers = [...env.nats.names, ...hubs];
    await Promise.all(servers.map((name) => env.hold(name)));
    for (const name of env.nats.names) {
      const file = join(env.dir, "run", `${name}.conf`);
      const settings = JSON.parse(readFileSync(file, "utf8"));
      settings.jetstream.max_file_store = max_file_store;
      writeFileSync(file, JSON.stringify(settings, null, 2));
    }
    await Promise.all(servers.map((name) => env.release(name).then(() => env.ready(name))));
    for (const replica of [0, 1] as const)
      await eventually(async () =>
        expect(max_file_store - (await check(replica)).storeCapacityBytes).toSatisfy(
          (gap: number) => gap >= 0 && gap <= 256,
        ),
      );
  }

  beforeAll(async () => {
    fleet = await startSimulatedFleet({ SPOKEWORK_EVENT_DELAY: "100ms" }, nodes);
    agent = await fleet.join("edge");
    await client().notifiers.apply(notifier);
    await limitTo(12 * mebibyte);
  });
  afterAll(() => fleet?.stop());

  test("finding the limit changes no stream", async () => {
    const { config } = await withJetStream(fleet.env, (manager) => manager.streams.info(blobStream));
    expect(config).toMatchObject({ max_bytes: -1, subjects: [`${blobPrefix}.>`] });
    expect(await doctor()).toMatch(/^ok .* of 12 MiB used/);
  });

  test("new content is refused while every control and status still gets through", async () => {
    await client().apply({ ...work("small"), manifests: [configMap("a", "1")] });
    await client().apply({ ...work("small"), manifests: [configMap("a", "2")] });
    while ((await outcomeOf(applyBulk(stored))) === "OK") stored++;
    await expect(applyBulk(stored)).rejects.toThrow("the rest is kept for deletes");
    expect(stored).toBeGreaterThanOrEqual(11);
    expect(await doctor()).toMatch(/^warning +nearly full|^broken +full/);
    const gauge = (name: string) => metric(fleet.hubs[0], `spokework_hub_store_${name}_bytes`);
    expect(await gauge("used")).toBeGreaterThan(0.8 * (await gauge("content_limit")));
    expect(await gauge("used")).toBeLessThan(11 * mebibyte);

    await client().rollback(work("small"), { wait: true });
    expect(shown(await client().pause(work(1), { wait: true }), "Paused")).toMatch(/^True/);
    await client()
      .connection.stub(IdentityService)
      .revokeCredential({ target: { case: "id", value: "0123456789abcdef" }, evenIfUnknown: true });
  });

  test("a delete frees room at once, and takes no other work's bundle", async () => {
    for (const name of [0, 2]) await client().delete(work(name), { wait: true });
    await applyBulk("after");
    await fleet.env.kill("hub-2").then(() => fleet.env.ready("hub-2"));
    const names = ["after", "small", 1, ...Array.from({ length: stored - 3 }, (_, i) => i + 3)];
    for (const name of names)
      expect(
        (await eventually(() => fleet.clients[1].get(work(name), { withSpec: true }))).spec?.workload
          ?.manifests,
      ).toHaveLength(1);
    // A replica compares with the stored URL, which it would not find had its blob been collected.
    expect((await fleet.clients[1].notifiers.apply(notifier)).outcome).toBe("unchanged");
  });

  // In a NATS cluster, the members reach the brim at slightly different times.
  if (nodes > 1) return;

  test("variants that do not fit are refused whole, and a deleted WorkSet's are freed", async () => {
    const apply = (name: string) =>
      client().workSets.apply({
        name,
        from: workloadSource(name, () => bulk(1)),
        spec: { clusterSelector: {} },
      });
    await client().workSets.apply({
      name: "held",
      manifests: [configMap("a")],
      spec: { clusterSelector: {} },
    });
    // Paused, so that the variants are all that it stores.
    await client().workSets.pause("held");
    await apply("held");
    await expect(apply("surplus")).rejects.toMatchObject({ code: "ResourceExhausted" });
    expect(await outcomeOf(client().workSets.get("surplus"))).toBe("NotFound");
    // Making room for that has collected every blob that no record names.
    const { stored } = await fleet.clients[1].api.render.getRenderInputs({
      name: "held",
      sourceDigest: "held",
    });
    expect(stored).toHaveLength(1);

    await client().workSets.delete("held");
    await client().workSets.resume("held");
    await client().workSets.waitUntilDeleted("held");
    await expect(applyBulk("needs-room")).resolves.toBeDefined();
    await client().delete(work("needs-room"), { wait: true });
  });

  test("a store that is full to the brim frees itself of a broken-off upload", async () => {
    await agent.stop();
    await Promise.all(["hub", "hub-2"].map((name) => fleet.env.hold(name)));
    await withJetStream(fleet.env, async (_manager, stream) => {
      const upload = (part: number) =>
        stream.publish(`${blobPrefix}.abandoned.v.${part}`, randomBytes(256 * 1024));
      for (let part = 0; await upload(part).catch(() => false); ) part++;
      await expect(stream.publish(`${blobPrefix}.abandoned.0`)).rejects.toThrow();
    });
    await limitTo(12 * mebibyte, ["hub", "hub-2"]);
    await client().pause(work(3));
    expect((await check(0)).storeUsedBytes).toBeLessThan(10 * mebibyte);
  });

  test("a store that holds nothing but needed content past its limit takes a delete", async () => {
    const { storeUsedBytes } = await check(0);
    await limitTo(storeUsedBytes - 200_000, ["hub", "hub-2"]);
    expect(await outcomeOf(client().pause(work(4)))).toBe("ResourceExhausted");
    expect(await doctor()).toMatch(/^broken +full/);
    await client().delete(work(5));
    await client().pause(work(4));
    await agent.restart();
    await eventually(() => agent.controller.works.get(work(4).name)?.head.pause !== undefined);
    await eventually(async () => (await outcomeOf(client().get(work(5)))) === "NotFound");
  });

  test("a store that is a few bytes past its limit gives up its oldest audit entries", async () => {
    await agent.stop();
    const { storeUsedBytes } = await check(0);
    await limitTo(storeUsedBytes - 100, ["hub", "hub-2"]);
    await client().pause(work(6));
    const { entries } = await client().connection.stub(AdminService).listAuditEntries({});
    expect(entries.map(({ action }) => action)).not.toContain("CreateToken");
    expect(entries.at(-1)).toMatchObject({ action: "PauseWork", name: work(6).name });
  });

  test("events take nothing of the reserve, and are recorded once there is room", async () => {
    const { storeUsedBytes } = await check(0);
    const failures = async () =>
      (await client().api.events.listEvents({ filter: { types: ["FollowerFailed"] } })).events;
    await limitTo(Math.round(1.1 * storeUsedBytes));
    await client().applySets.recordError("prod", { message: "broken" });
    await delay(1000);
    expect(await failures()).toEqual([]);
    await limitTo(2 * storeUsedBytes);
    await eventually(async () => expect(await failures()).toHaveLength(1));
  });
});
