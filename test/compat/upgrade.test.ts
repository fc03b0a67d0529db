import { afterAll, beforeAll, expect, test } from "vitest";
import { workDocument } from "../../source/document/write.js";
import { eventually } from "../support/eventually.js";
import { configMap, finished, healthy } from "../support/objects.js";
import { pathOf } from "../support/scenario.js";
import { useDaily } from "./daily-use.js";
import { type Installation, install, type Version } from "./installation.js";
import * as workloads from "./workloads.js";

const { works, hooks, chartSet, haltedSet, released, collectedJob, vanishedJob } = workloads;
const names = [...Object.keys(works), "chart", "halted"];
const objects = [...Object.values(works).flat(), ...hooks, released, configMap("halted")];

let installation: Installation;
let before: Awaited<ReturnType<typeof snapshot>>;
let earlierWrites: number;

const ref = (name: string) => ({ cluster: "a", name });
const apply = (version: Version, name: string, manifests: object[], ...flags: string[]) =>
  installation.cli(
    version,
    ["apply", "-f", "-", "--name", name, "--cluster", "a", ...installation.sign, ...flags],
    manifests,
  );

/** Applies every file, as an operator whose credential 0.1.0 made. */
async function applyAll(version: Version): Promise<void> {
  const operator = ["--config", "operator.yaml"];
  await Promise.all([
    ...Object.entries(works).map(([name, manifests]) => apply(version, name, manifests, ...operator)),
    installation.cli(version, ["apply", "-f", "-", ...installation.sign, ...operator], [chartSet, haltedSet]),
  ]);
}

async function setStatus(object: object, status: (live: any) => object): Promise<void> {
  const live = await eventually(async () => (await installation.live(object)) ?? false);
  const path = `${pathOf(object, "default")}/status`;
  expect((await installation.cluster.request("PATCH", path, { status: status(live) })).status).toBe(200);
}

async function summaryOf(name: string) {
  const { metadata, status } = workDocument(await installation.client.get(ref(name))) as any;
  const holds = (type: string) =>
    status.conditions.find((each: any) => each.type === type)?.status === "True";
  return {
    generation: metadata.generation,
    applied: holds("Applied"),
    ready: holds("Ready"),
    paused: holds("Paused"),
  };
}

async function snapshot() {
  await Promise.all(names.filter((name) => name !== "paused").map(installation.reconciled));
  const byName = await Promise.all(names.map(async (name) => [name, await summaryOf(name)]));
  return {
    // Whole objects, so with their UIDs, generations and pod templates.
    objects: await Promise.all(objects.map((each) => installation.live(each))),
    works: Object.fromEntries(byName),
    rollout: (await installation.client.workSets.get("halted")).status?.phase,
  };
}

function writesSinceBaseline(): string[] {
  const writes = installation.writes().slice(earlierWrites);
  // The API server refuses the halted rollout's invalid object, which every agent keeps trying.
  return writes.filter((write) => !/\/daily|^patch configmaps\/invalid$/.test(write));
}

async function expectUntouched(): Promise<void> {
  const now = await snapshot();
  expect.soft(writesSinceBaseline()).toEqual([]);
  expect(now).toEqual(before);
}

beforeAll(async () => {
  installation = await install("0.1.0", { signed: true });
  await Promise.all([
    installation.cli("0.1.0", [
      "credential",
      "create",
      "operator",
      "--role",
      "editor",
      "--out",
      "operator.yaml",
    ]),
    apply("0.1.0", "web", [released], "--wait"),
  ]);
  await applyAll("0.1.0");
  await setStatus(workloads.web, healthy);
  for (const job of [workloads.finishedJob, collectedJob, ...hooks])
    await setStatus(job, () => finished("Complete"));
  await eventually(async () => (await summaryOf("waves")).ready && (await summaryOf("jobs")).applied);
  for (const job of [collectedJob, vanishedJob])
    await installation.cluster.request("DELETE", pathOf(job, "default"), { propagationPolicy: "Background" });

  // A paused work with drift, which an agent that forgot the pause would repair.
  await eventually(async () => (await summaryOf("paused")).applied);
  await installation.client.pause(ref("paused"), { wait: true });
  await installation.cluster.request("PATCH", pathOf(configMap("paused"), "default"), {
    data: { key: null },
  });

  before = await eventually(async () => {
    const now = await snapshot();
    const absent = objects.filter((_, index) => !now.objects[index]);
    expect(absent).toEqual([collectedJob, vanishedJob]);
    expect(now).toMatchObject({
      rollout: "Halted",
      works: {
        web: { ready: true },
        chart: { ready: true },
        exported: { applied: true },
        paused: { applied: false },
      },
    });
    return now;
  });
  earlierWrites = installation.writes().length;
});
afterAll(() => installation?.stop());

// The steps of one upgrade, in order.
test("upgrading the hub and renewing with it change nothing on the cluster", async () => {
  await installation.replaceHub();
  await installation.renewed();
  await expectUntouched();
});

test("a search by image finds the works that 0.1.0 stored", async () => {
  const { works } = await installation.client.api.works.listWorks({ filter: { image: "app:1*" } });
  expect(works).toMatchObject(["exported", "web"].map((name) => ({ name, images: [{ image: "app:1" }] })));
});

test("the upgraded hub serves the agent of 0.1.0", async () => {
  await useDaily(installation);
  await expectUntouched();
});

test("what had failed, halted or completed before the upgrade is no event", async () => {
  const { client } = installation;
  // Its event is due later than any for the old state would have been.
  await client.applySets.recordError("after", { message: "broken" });
  const names = await eventually(async () => {
    const { events } = await client.api.events.listEvents({});
    return events.some(({ name }) => name === "after") && events.map(({ name }) => name);
  });
  expect(names.filter((name) => name in before.works)).toEqual([]);
});

test("applying the same files with today's command line only gives up an exported Service's address", async () => {
  const service = await installation.live(workloads.service);
  await applyAll("today");
  await installation.reconciled("service");

  // The stored manifest no longer names the address, and the Service keeps it.
  const now = await installation.live(workloads.service);
  expect(now).toMatchObject({ metadata: { uid: service.metadata.uid }, spec: service.spec });
  expect(writesSinceBaseline()).toEqual(["patch services/exported"]);
  earlierWrites = installation.writes().length;
  before.objects = before.objects.map((each) => (each?.kind === "Service" ? now : each));
  before.works.service.generation = 2;
  await expectUntouched();
});

test("upgrading the agent deletes, reruns and restarts nothing", async () => {
  await installation.upgradeAgent();
  await expectUntouched();
});

test("the upgraded agent still owns what 0.1.0 applied, and honours its keep marks", async () => {
  const earlier = installation.writes().length;
  await installation.cli("today", [
    "delete",
    "work",
    "web",
    "--cluster",
    "a",
    "--wait",
    ...installation.sign,
  ]);
  expect(await installation.live(workloads.web)).toBeUndefined();
  for (const object of [workloads.kept, released]) expect(await installation.live(object)).toBeDefined();
  expect(installation.writes().slice(earlier)).toContain("delete secrets/password");
});
