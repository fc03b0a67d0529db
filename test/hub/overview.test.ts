import { timestampMs } from "@bufbuild/protobuf/wkt";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Client, createClient } from "../../client/index.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import { type Facet, GridCell } from "../../proto/gen/spokework/v1/overview_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { condition } from "../../shared/work/condition.js";
import { newOperator, outcomeOf } from "../support/callers.js";
import { eventually } from "../support/eventually.js";
import type { SimulatedCluster } from "../support/simulated-cluster.js";
import { configMap, type SimulatedFleet, startSimulatedFleet } from "../support/simulated-fleet.js";

let fleet: SimulatedFleet;
let admin: Client;
/** On the replica that takes no writes. */
let reader: Client;
let east: SimulatedCluster;
let west: SimulatedCluster;
const started = Date.now();

const pod = (image: string) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "app", namespace: "shop" },
  spec: { containers: [{ name: "app", image }] },
});

beforeAll(async () => {
  fleet = await startSimulatedFleet();
  [admin, reader] = fleet.clients;
  east = await fleet.join("east");
  west = await fleet.join("west");
  for (const name of ["east", "west", "new"])
    await admin.api.clusters.applyCluster({ name, labels: { region: name } });
  await admin.api.teams.applyTeam({
    name: "pay",
    spec: { clusterSelector: { matchLabels: { region: "east" } }, namespaces: ["shop"] },
  });
  const everywhere = { clusterSelector: {} };
  await admin.workSets.apply({ name: "api", manifests: [pod("api:1")], spec: everywhere }, { wait: true });
  await admin.workSets.apply(
    { name: "web", manifests: [pod("nginx:1.25")], spec: everywhere },
    { wait: true },
  );
  const ledger = {
    name: "ledger",
    manifests: [pod("ledger:7")],
    labels: { tier: "db" },
    spec: { team: "pay" },
  };
  await admin.apply({ cluster: "east", ...ledger }, { wait: true });
});
afterAll(() => fleet?.stop());

/** Reads a watch until the test ends. */
function follow<Answer>(open: (options: { signal: AbortSignal }) => AsyncIterable<Answer>) {
  const over = new AbortController();
  onTestFinished(() => over.abort());
  const answers: Answer[] = [];
  const ended = outcomeOf(
    (async () => {
      for await (const answer of open({ signal: over.signal })) answers.push(answer);
    })(),
  );
  const shows = (expected: object) => eventually(() => expect(answers.at(-1)).toMatchObject(expected));
  return { answers, ended, shows };
}

async function first<Answer>(watch: AsyncIterable<Answer>): Promise<Answer> {
  for await (const answer of watch) return answer;
  throw new Error("the watch ended without an answer");
}

const counted = (facets: Facet[] | undefined, field: string) =>
  facets?.find((each) => each.field === field)?.values.map(({ value, count }) => `${value} ${count}`);

async function operator(name: string, limits: { selector?: string; team?: string }) {
  const { connection } = admin;
  const hub = { stub: connection.stub.bind(connection), endpoint: fleet.env.endpoint };
  const endpoint = await newOperator(hub, name, "viewer", limits);
  const client = await createClient(endpoint);
  onTestFinished(() => client.close());
  return { id: endpoint.id, overview: client.api.overview };
}

/** Until the returned function is called, or the test ends. */
function crash(cluster: SimulatedCluster, name: string): () => void {
  const message =
    "Deployment shop/app: 0 of 1 pods are available; CrashLoopBackOff: container app keeps exiting";
  cluster.controller.adjust = (status, { head }) => {
    if (head.name === name) status.conditions[2] = condition("Ready", "False", "InProgress", message);
  };
  cluster.controller.report(name);
  function recover(): void {
    cluster.controller.adjust = undefined;
    cluster.controller.report(name);
  }
  onTestFinished(recover);
  return recover;
}

test("the overview follows a crash and its end, and is silent while nothing changes", async () => {
  const { answers, shows } = follow((options) => reader.api.overview.watchOverview({}, options));
  const { READY, PROGRESSING, OUT_OF_TOUCH } = GridCell;
  await shows({
    clusters: { total: 3, connected: 2 },
    works: { total: 7, ready: 5, outOfTouch: 2 },
    failures: [],
    offline: [{ name: "new" }],
    offlineCount: 1,
    rollouts: [],
    grid: {
      columns: [{ name: "api" }, { name: "web" }],
      rows: [{ name: "new" }, { name: "east" }, { name: "west" }],
    },
  });
  expect(answers.at(-1)?.works).toEqual((await reader.api.fleet.getFleetStatus({})).works);

  const recover = crash(west, "web");
  await shows({
    works: { ready: 4, progressing: 1 },
    failures: [{ work: "web", reason: "CrashLoopBackOff", clusters: ["west"], final: false }],
    failureGroups: 1,
    grid: {
      columns: [{ name: "web", works: { total: 3, progressing: 1 } }, { name: "api" }],
      rows: [
        { name: "west", cells: [PROGRESSING, READY] },
        { name: "new", cells: [OUT_OF_TOUCH, OUT_OF_TOUCH] },
        { name: "east", cells: [READY, READY], works: { total: 3 } },
      ],
    },
  });
  expect(timestampMs(answers.at(-1)!.failures[0]!.since!)).toBeGreaterThan(started - 1000);

  recover();
  await shows({ works: { ready: 5 }, failures: [], failureGroups: 0 });
  const sent = answers.length;
  await admin.sync({ cluster: "east", name: "ledger" }, { wait: true });
  await sleep(700);
  expect(answers).toHaveLength(sent);
});

test("a search of works pages, counts facets, and puts a crashing work first", async () => {
  const { overview } = reader.api;
  const all = follow((options) => overview.watchWorkSearch({ page: { offset: 0, limit: 2 } }, options));
  const crashing = follow((options) =>
    overview.watchWorkSearch({ search: { error: "CrashLoopBackOff" } }, options),
  );
  await all.shows({ total: 7, works: [{ cluster: "east", name: "api" }, { name: "ledger" }] });
  await eventually(() =>
    expect(counted(all.answers.at(-1)?.facets, "image")).toEqual(["api:1 3", "nginx:1.25 3", "ledger:7 1"]),
  );
  expect(counted(all.answers.at(-1)?.facets, "state")).toEqual(["ready 5", "outOfTouch 2"]);

  async function found(search: object): Promise<string[]> {
    const { works } = await first(overview.watchWorkSearch({ search }));
    return works.map(({ cluster, name }) => `${cluster}/${name}`);
  }
  expect(await found({ text: "WE ast" })).toEqual(["east/web"]);
  expect(await found({ image: "nginx", state: "ready" })).toEqual(["east/web", "west/web"]);
  expect(await found({ label: "tier=db", team: "pay" })).toEqual(["east/ledger"]);
  expect(await found({ condition: "Ready!=True", workSet: "api" })).toEqual(["new/api"]);
  await expect(found({ state: "faild" })).rejects.toThrow(/^search.state: .*failed/);
  await expect(found({ condition: "Ready=maybe" })).rejects.toThrow(/^search.condition/);

  crash(west, "web");
  await all.shows({ works: [{ cluster: "west", name: "web" }, { name: "api" }] });
  await crashing.shows({ total: 1, works: [{ cluster: "west", name: "web" }] });
  expect(counted(all.answers.at(-1)?.facets, "error")).toEqual(["CrashLoopBackOff 1"]);
});

test("a search of clusters finds them by their own state and by their works", async () => {
  const { overview } = reader.api;
  const all = follow((options) => overview.watchClusterSearch({}, options));
  const crashing = follow((options) =>
    overview.watchClusterSearch({ search: { error: "CrashLoopBackOff" } }, options),
  );
  const named = (...names: string[]) => ({ clusters: names.map((name) => ({ cluster: { name } })) });
  await all.shows({ total: 3, ...named("east", "new", "west") });
  expect(counted(all.answers.at(-1)?.facets, "state")).toEqual(["Connected 2", "NotJoined 1"]);
  expect(await first(overview.watchClusterSearch({ search: { state: "NotJoined" } }))).toMatchObject(
    named("new"),
  );
  expect(
    await first(overview.watchClusterSearch({ search: { label: "region!=new", text: "w" } })),
  ).toMatchObject(named("west"));

  crash(west, "api");
  await all.shows(named("west", "east", "new"));
  await crashing.shows({ total: 1, clusters: [{ works: { total: 2, ready: 1, progressing: 1 } }] });
  expect(counted(all.answers.at(-1)?.facets, "condition")).toContain("Ready=False 1");
});

test("a member and a limited operator see nothing of others, and a revocation ends the watch", async () => {
  crash(east, "web");
  await admin.workSets.pause("api");
  onTestFinished(async () => void (await admin.workSets.resume("api")));
  await follow((options) => reader.api.overview.watchOverview({}, options)).shows({
    failures: [{ work: "web" }],
    rollouts: [{ name: "api", status: { phase: "Paused" } }],
    rolloutCount: 1,
  });

  const member = await operator("member", { team: "pay" });
  const ofMember = [
    await first(member.overview.watchOverview({})),
    await first(member.overview.watchWorkSearch({})),
    await first(member.overview.watchClusterSearch({})),
  ];
  expect(ofMember).toMatchObject([
    {
      works: { total: 1 },
      clusters: { total: 1 },
      failureGroups: 0,
      rolloutCount: 0,
      grid: { columnCount: 0 },
    },
    { total: 1 },
    { total: 1, clusters: [{ works: { total: 1 }, cluster: { status: { works: 1 } } }] },
  ]);
  const text = JSON.stringify(ofMember, (_key, value) => (typeof value === "bigint" ? "" : value));
  expect(text).not.toMatch(/west|"new"|"web"|"api|nginx|Crash/);
  expect(await first(member.overview.watchClusterSearch({ search: { image: "nginx" } }))).toMatchObject({
    total: 0,
  });

  const limited = await operator("limited", { selector: "region=west" });
  const watch = follow((options) => limited.overview.watchOverview({}, options));
  await watch.shows({ works: { total: 2 }, failures: [], rollouts: [], grid: { rows: [{ name: "west" }] } });
  await admin.api.clusters.applyCluster({ name: "west", labels: { region: "moved" } });
  await watch.shows({ works: { total: 0 }, clusters: { total: 0 }, grid: { rows: [], columns: [] } });
  await admin.connection
    .stub(IdentityService)
    .revokeCredential({ target: { case: "id", value: limited.id } });
  expect(await watch.ended).toBe("Unauthenticated");
});

test("an action is refused once the work is not the one that was on the screen", async () => {
  const ref = { cluster: "east", name: "note" };
  const apply = async (value: string) =>
    (await admin.apply({ ...ref, manifests: [configMap("note", value)] })).work;
  const { uid } = await apply("1");
  await apply("2");
  for (const action of [admin.pause, admin.resume, admin.sync, admin.rollback]) {
    await expect(action(ref, { expectedGeneration: 1, expectedUid: uid })).rejects.toMatchObject({
      code: "Aborted",
      message: "work note is at generation 2, and generation 1 was expected",
    });
    await expect(action(ref, { expectedGeneration: 2, expectedUid: "earlier" })).rejects.toThrow(
      "made again",
    );
  }
  expect(await admin.get(ref)).toSatisfy(
    ({ generation, pause, sync }) => generation === 2 && !pause && !sync,
  );
  for (const action of [admin.pause, admin.resume, admin.sync, admin.rollback])
    await action(ref, { expectedGeneration: 2, expectedUid: uid });
  expect((await admin.get(ref)).generation).toBe(3);
});

test("and so is an action on a WorkSet", async () => {
  const { pause, resume, promote, rollback } = admin.workSets;
  const { workSet } = await admin.workSets.apply({
    name: "web",
    manifests: [pod("nginx:1.27")],
    spec: { clusterSelector: {} },
  });
  for (const action of [pause, resume, promote, rollback]) {
    await expect(action("web", { expectedGeneration: 1 })).rejects.toMatchObject({
      code: "Aborted",
      message: "workset web is at generation 2, and generation 1 was expected",
    });
    await expect(action("web", { expectedUid: "earlier" })).rejects.toThrow("made again");
  }
  for (const action of [pause, resume, rollback])
    await action("web", { expectedGeneration: 2, expectedUid: workSet.uid });
  expect((await admin.workSets.get("web")).generation).toBe(3);
});
