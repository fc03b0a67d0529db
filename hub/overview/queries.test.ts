import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  PageRangeSchema,
  WatchClusterSearchRequestSchema,
  WatchOverviewRequestSchema,
  type WorkSearch,
} from "../../proto/gen/spokework/v1/overview_pb.js";
import { createMatcher } from "../api/lists/work-filter.js";
import { anonymous } from "../api/server/caller.js";
import { fleetStatus } from "../fleet/status/fleet-status.js";
import { isSelected } from "../index/entries.js";
import { newClaims } from "../model/claims.js";
import { workSummary } from "../works/view.js";
import { clusterSearch } from "./cluster-search.js";
import { fleetInMemory, type WorkState } from "./fleet.fixture.js";
import { overview } from "./overview.js";
import { filterOf, narrowed } from "./search-terms.js";
import { workSearch } from "./work-search.js";

type Fleet = ReturnType<typeof fleetInMemory>;

const cluster = fc.constantFrom("a", "b", "c");
const workState = fc.record<WorkState>({
  outcome: fc.constantFrom("ready", "starting", "crashing", "conflict", "pending"),
  team: fc.constantFrom("", "pay"),
  tier: fc.constantFrom("web", "db"),
  image: fc.constantFrom("nginx:1", "redis:7"),
  inWorkSet: fc.boolean(),
  since: fc.integer({ min: 1, max: 9 }),
});
const clusterState = fc.record({
  region: fc.constantFrom("eu", "us"),
  outOfTouch: fc.constantFrom(false, false, true),
});
const maybe = <Value>(value: fc.Arbitrary<Value>) => fc.option(value, { nil: undefined });
const change = fc.oneof(
  { weight: 1, arbitrary: fc.record({ cluster, state: maybe(clusterState) }) },
  {
    weight: 5,
    arbitrary: fc.record({ cluster, name: fc.constantFrom("x", "y", "z"), work: maybe(workState) }),
  },
);
const search = fc.constantFrom<Partial<WorkSearch>>(
  {},
  { text: "x" },
  { state: "failed" },
  { error: "CrashLoopBackOff" },
  { condition: "Ready=False" },
  { image: "nginx" },
  { team: "pay" },
);

function openQueries(
  { state, liveness }: Fleet,
  signal: AbortSignal,
  team: string,
  terms: Partial<WorkSearch>,
  offset = 0,
) {
  const watch = { state, liveness, signal, changed() {} };
  const caller = { ...anonymous, claims: { ...newClaims("someone", "viewer", 0), team } };
  const select = (parts: Partial<WorkSearch>) =>
    narrowed(
      createMatcher(state, filterOf(parts), { caller, mayAccess: () => true }),
      parts,
      state.store.epoch,
    );
  const page = create(PageRangeSchema, { offset, limit: 4 });
  const ofFleet = overview(
    watch,
    select({}),
    () => ({ rollouts: [], rolloutCount: 0 }),
    create(WatchOverviewRequestSchema),
  );
  const ofWorks = workSearch(watch, select(terms), page, async (work) => workSummary(state, work));
  const scope = {
    visible: select({}),
    wanted: Object.keys(terms).length > 0 ? select(terms) : undefined,
    team,
  };
  const ofClusters = clusterSearch(watch, scope, create(WatchClusterSearchRequestSchema));
  const answers = async () => ({
    fleet: await ofFleet(),
    works: await ofWorks(),
    clusters: await ofClusters(),
  });
  return async () => {
    await answers();
    // The images are read in the background.
    await yieldToEventLoop();
    const settled = await answers();
    // Groups of one size are in the order in which they appeared.
    settled.fleet.failures.sort((a, b) => `${a.work} ${a.reason}`.localeCompare(`${b.work} ${b.reason}`));
    return settled;
  };
}

test("after any changes, a watch's answers are those of a new watch, and its counts are the fleet's", async () => {
  const rounds = fc.array(fc.array(change, { maxLength: 10 }), { minLength: 1, maxLength: 5 });
  const property = fc.asyncProperty(
    rounds,
    fc.constantFrom("", "pay"),
    search,
    fc.nat(3),
    async (all, team, terms, offset) => {
      const fleet = fleetInMemory();
      const { index, store } = fleet.state;
      const { signal } = new AbortController();
      for (const name of ["a", "b"]) fleet.setCluster(name, { region: "eu", outOfTouch: false });
      const kept = openQueries(fleet, signal, team, terms, offset);
      for (const changes of all) {
        for (const each of changes) {
          if ("name" in each) fleet.setWork(each.cluster, each.name, each.work);
          else fleet.setCluster(each.cluster, each.state);
        }
        const answers = await kept();
        const over = new AbortController();
        expect(answers).toEqual(await openQueries(fleet, over.signal, team, terms, offset)());
        over.abort();
        const clusters = index.sortedClusters().filter((each) => isSelected(each, undefined));
        const status = fleetStatus(clusters, store.epoch, fleet.liveness.connected, team);
        expect(answers.fleet.works).toEqual(status.works);
        expect(answers.fleet.failures).toEqual(expect.arrayContaining(status.failures));
      }
    },
  );
  await fc.assert(property, { seed: 17, numRuns: 150 });
});

const ready: WorkState = {
  outcome: "ready",
  team: "",
  tier: "web",
  image: "nginx:1",
  inWorkSet: true,
  since: 1,
};

test("the pages of a search hold each work once, the failing ones first", async () => {
  const fleet = fleetInMemory();
  const failing = ["a/w3", "c/w0", "c/w1"];
  const keys = ["a", "b", "c"].flatMap((name) => [0, 1, 2, 3, 4].map((at) => `${name}/w${at}`));
  for (const key of keys) {
    const [cluster = "", name = ""] = key.split("/");
    fleet.setCluster(cluster, { region: "eu", outOfTouch: false });
    fleet.setWork(cluster, name, { ...ready, outcome: failing.includes(key) ? "crashing" : "ready" });
  }
  const expected = [...failing, ...keys.filter((key) => !failing.includes(key))];
  for (let offset = 0; offset <= keys.length; offset++) {
    const { works } = await openQueries(fleet, new AbortController().signal, "", {}, offset)();
    expect(works.works.map(({ cluster, name }) => `${cluster}/${name}`)).toEqual(
      expected.slice(offset, offset + 4),
    );
  }
});

test("a cluster with many changes is read whole, and loses the works that are gone", async () => {
  const fleet = fleetInMemory();
  fleet.setCluster("a", { region: "eu", outOfTouch: false });
  for (let at = 0; at < 100; at++) fleet.setWork("a", `w${at}`, ready);
  const answers = openQueries(fleet, new AbortController().signal, "", {});
  expect((await answers()).works.total).toBe(100);
  for (let at = 0; at < 90; at++)
    fleet.setWork("a", `w${at}`, at < 80 ? undefined : { ...ready, outcome: "conflict" });
  expect((await answers()).fleet.works).toMatchObject({ total: 20, failed: 10, ready: 10 });
});
