import { create } from "@bufbuild/protobuf";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import type { Client, WorkQuery } from "../../client/index.js";
import { listWorks } from "../../hub/api/lists/list-works.js";
import { anonymous } from "../../hub/api/server/caller.js";
import { openHubState } from "../../hub/index/hub-state.js";
import { ListWorksRequestSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { condition } from "../../shared/work/condition.js";
import { eventually } from "../support/eventually.js";
import type { SimulatedCluster } from "../support/simulated-cluster.js";
import { configMap, type SimulatedFleet, startSimulatedFleet } from "../support/simulated-fleet.js";
import { succeed } from "../support/succeed.js";
import { openStoreOf } from "../support/test-store.js";

let fleet: SimulatedFleet;
let one: Client;
let two: Client;
let edge: SimulatedCluster;

beforeAll(async () => {
  fleet = await startSimulatedFleet();
  [one, two] = fleet.clients;
  edge = await fleet.join("edge");
  await one.api.clusters.applyCluster({ name: "away" });
});
afterAll(() => fleet?.stop());

const pod = (name: string, ...images: string[]) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, namespace: "shop" },
  spec: { containers: images.map((image, index) => ({ name: `c${index}`, image })) },
});
const run = (name: string, ...images: string[]) =>
  one.apply({ cluster: "edge", name, manifests: [pod(name, ...images)] }, { wait: true });

/** On the replica that did not take the writes. An image of an earlier generation has that after a `#`. */
async function where(image: string, filter: WorkQuery = {}): Promise<string[]> {
  const found: string[] = [];
  for await (const { cluster, name, images } of two.list({ ...filter, image } as WorkQuery, {
    pageSize: 1,
  })) {
    for (const { image, earlierGeneration } of images)
      found.push(`${cluster}/${name} ${image}${earlierGeneration ? `#${earlierGeneration}` : ""}`);
  }
  return found;
}

test("finds the works that name an image, with other filters too, and the command shows each image", async () => {
  await run("front", "nginx:1.25.3", "envoy:1");
  await run("mirror", "example.com/nginx:1.25-alpine");
  await run("newer", "nginx:1.27");
  await one.apply({ cluster: "edge", name: "plain", manifests: [configMap("plain", "nginx:1.25")] });
  expect(await where("nginx:1.25*")).toEqual([
    "edge/front nginx:1.25.3",
    "edge/mirror example.com/nginx:1.25-alpine",
  ]);
  expect(await where("nginx", { resource: { name: "newer" } })).toEqual(["edge/newer nginx:1.27"]);
  await expect(where("nginx:1.2?")).rejects.toThrow("only * is a wildcard");

  const get = (...flags: string[]) => succeed(fleet.env.cli(["get", "works", "--image", ...flags]));
  expect((await get("nginx:1.25*")).replace(/ +/g, " ").trim().split("\n")).toEqual([
    "CLUSTER NAME IMAGE GENERATION READY STATUS",
    "edge front nginx:1.25.3 1 True Ready",
    "edge mirror example.com/nginx:1.25-alpine 1 True Ready",
  ]);
  expect(JSON.parse(await get("envoy", "-o", "json")).items).toMatchObject([
    { metadata: { name: "front" }, status: { images: [{ image: "envoy:1" }] } },
  ]);
});

test("an old image counts until a later generation is Ready, back to the last one that was", async () => {
  for (const tag of [1, 2]) await run("app", `app:${tag}`);
  expect(await where("app")).toEqual(["edge/app app:2"]);
  edge.controller.adjust = (status) => {
    status.conditions = status.conditions.map((each) =>
      each.type === "Ready" ? condition("Ready", "False", "Progressing") : each,
    );
  };
  for (const tag of [3, 4]) await run("app", `app:${tag}`);
  expect(await where("app")).toEqual(["edge/app app:4", "edge/app app:3#3", "edge/app app:2#2"]);
  expect(await succeed(fleet.env.cli(["get", "works", "--image", "app:2"]))).toMatch(
    /app:2 +2 \(may still run\)/,
  );

  const watch = two.watch({ image: "app:2" })[Symbol.asyncIterator]();
  expect((await watch.next()).value.value.images).toMatchObject([{ image: "app:2", earlierGeneration: 2 }]);
  expect((await watch.next()).value.type).toBe("synced");
  edge.controller.adjust = undefined;
  edge.controller.report("app");
  expect((await watch.next()).value).toMatchObject({ type: "removed", value: { name: "app" } });
  await watch.return?.();
});

test("a change or a deletion that has not reached its cluster hides no image, and a finished deletion does", async () => {
  const work = { cluster: "away", name: "db" };
  for (const tag of [1, 2]) await one.apply({ ...work, manifests: [pod("db", `db:${tag}`)] });
  await one.delete(work);
  expect(await where("db")).toEqual(["away/db db:2", "away/db db:1#1"]);
  await one.delete({ cluster: "edge", name: "front" });
  await eventually(async () => expect(await where("envoy")).toEqual([]));
});

test("a search reads one bundle for each distinct list of images, and a slow one goes on in the next page", async () => {
  const names = ["a", "b", "c", "d"];
  await one.api.clusters.applyCluster({ name: "many" });
  for (const name of names)
    await one.apply({ cluster: "many", name, manifests: [pod(name, name === "d" ? "wanted:1" : "other:1")] });
  const state = openHubState(await openStoreOf(fleet.env));
  const { blobs } = state.store;
  const [read, now] = [blobs.get, performance.now.bind(performance)];
  const reads = vi.spyOn(blobs, "get").mockImplementation(read);
  const clock = vi
    .spyOn(performance, "now")
    .mockImplementation(() => now() + 11_000 * reads.mock.calls.length);
  onTestFinished(() => clock.mockRestore());

  const context = { caller: anonymous, peer: "", signal: state.store.signal, mayAccess: () => true };
  const page = (pageToken: string) =>
    listWorks(
      state,
      create(ListWorksRequestSchema, { filter: { cluster: "many", image: "wanted" }, pageToken }),
      context,
    );
  const first = await page("");
  expect([first.works, first.nextPageToken !== ""]).toEqual([[], true]);
  expect(await page(first.nextPageToken)).toMatchObject({ works: [{ name: "d" }], nextPageToken: "" });
  expect(reads).toHaveBeenCalledTimes(2);
});
