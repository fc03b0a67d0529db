import { create } from "@bufbuild/protobuf";
import { WireType } from "@bufbuild/protobuf/wire";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadKeys } from "../../hub/identity/keys.js";
import { openHubState } from "../../hub/index/hub-state.js";
import { openStore } from "../../hub/store/store.js";
import { contentOf } from "../../hub/works/content.js";
import { applyStep } from "../../hub/works/steps.js";
import { writeWork } from "../../hub/works/write.js";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { ignoring } from "../../shared/base/errors.js";
import { createLogger } from "../../shared/process/log.js";
import { version } from "../../shared/process/version.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { connectAsHub } from "../support/jetstream.js";
import { annotated, configMap } from "../support/objects.js";
import { restartAgent, type Scenario, scenario } from "../support/scenario.js";

let env: TestEnvironment<"a">;
let offline = false;
beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a"] });
});
afterAll(() => env?.stop());

const [data, rest] = [configMap("data"), configMap("rest")];
const kept = annotated(data, { "spokework.dev/prune": "false" });
const orphan = { deleteOption: { propagationPolicy: "Orphan" } };
const drop = (s: Scenario, options = {}) => env.client.delete(s.ref, options);

/** An agent that saw a mark and missed its removal keeps the object, so a running one must see both. */
const seenUnlessOffline = (s: Scenario) =>
  eventually(async () => {
    const { generation, status } = await env.client.get(s.ref);
    return offline || status?.observedGeneration === generation;
  });

/** Each starts from a work that holds `data` and `rest`, and says whether `data` is left in the end. */
const histories: [string, boolean, (s: Scenario, other: Scenario) => (() => Promise<unknown>)[]][] = [
  ["marked, then dropped", true, (s) => [() => s.submit([kept, rest])]],
  [
    "marked, unmarked, then dropped",
    false,
    (s) => [() => s.submit([kept]), () => s.submit([data]), () => seenUnlessOffline(s)],
  ],
  ["dropped under an orphaning policy", true, (s) => [() => s.submit([rest], orphan)]],
  ["orphaned with its work, whose name is used again", true, (s) => [() => drop(s, { orphan: true })]],
  ["orphaned, listed again, dropped", true, (s) => [() => drop(s, { orphan: true }), () => s.submit([data])]],
  ["marked, and deleted with its work", true, (s) => [() => s.submit([kept]), () => drop(s)]],
  [
    "moved to a work that is then orphaned",
    true,
    (s, other) => [() => other.submit([data]), () => s.submit([rest]), () => drop(other, { orphan: true })],
  ],
];

const pausedDuring = async (writes: () => Promise<void>) => {
  await env.client.clusters.pause("a", { wait: true });
  await writes();
  await env.client.clusters.resume("a");
};

test.each([
  ["offline", (writes: () => Promise<void>) => restartAgent(env, writes)],
  ["paused", pausedDuring],
])("an agent that is %s keeps what it would have kept had it seen each write", async (gap, during) => {
  offline = gap === "offline";
  const cases = await Promise.all(
    histories.map(async ([name, stays, writes]) => {
      const s = await scenario(env);
      await s.apply([data, rest]);
      const { uid } = (await s.live(data)).metadata;
      return { name, s, uid: stays ? uid : undefined, writes: writes(s, await s.sibling("other")) };
    }),
  );
  await during(async () => {
    for (const { s, writes } of cases) {
      for (const write of writes) await write();
      await s.submit([configMap("newest")]);
    }
  });
  for (const { name, s, uid } of cases) {
    await s.reaches("Applied", "True");
    await s.remove();
    expect((await s.live(data))?.metadata.uid, name).toBe(uid);
    expect(await s.live(configMap("newest")), name).toBeUndefined();
  }
});

test("an object that a missed generation paused stays, although the generation before is enforced for longer", async () => {
  const s = await scenario(env);
  const base = await s.sibling("base");
  await s.apply([data, rest]);
  await restartAgent(env, async () => {
    await s.submit([annotated(data, { "spokework.dev/actuation-mode": "Paused" }), rest]);
    await s.submit([rest, configMap("newest")], { dependsOn: [{ name: base.name }] });
  });
  await s.reaches("Applied", "Unknown", "WaitingForDependency");
  await base.apply([configMap("base")]);
  await s.appears(configMap("newest"));
  await s.waits(data, "Paused");
  expect(await s.live(data)).toBeDefined();
});

test("an orphan is not deleted by a work that listed it before the agent had released it", async () => {
  const s = await scenario(env);
  const other = await s.sibling("other");
  await s.apply([data]);
  await restartAgent(env, async () => {
    await drop(s, { orphan: true });
    await other.submit([data]);
  });
  await other.reaches("Applied", "True");
  await other.remove();
  await s.remove().catch(ignoring("NotFound"));
  expect(await s.live(data)).toBeDefined();
});

test("a cluster that skips generations of its WorkSet keeps what they marked, and loses nothing else to them", async () => {
  const s = await scenario(env);
  const apply = async (manifests: any[]) => {
    const spec = {
      clusterSelector: {},
      template: { defaultNamespace: s.namespace, workload: { manifests } },
    };
    const stdin = JSON.stringify({
      apiVersion: "spokework.dev/v1",
      kind: "WorkSet",
      metadata: { name: s.name },
      spec,
    });
    expect(await env.cli(["apply", "-f", "-"], { stdin })).toMatchObject({ code: 0 });
  };
  await apply([data, rest]);
  await s.appears(rest);
  await env.client.api.fleet.pauseWorkSet({ name: s.name });
  await apply([kept, annotated(rest, { "spokework.dev/prune": "false" })]);
  await apply([configMap("newest")]);
  await apply([configMap("newest"), rest]);
  await env.client.api.fleet.resumeWorkSet({ name: s.name });
  await s.appears(configMap("newest"));
  expect((await env.client.get(s.ref)).generation).toBe(2);
  expect(await env.cli(["delete", "workset", s.name, "--wait"])).toMatchObject({ code: 0 });
  expect(await s.live(data)).toBeDefined();
  expect(await s.live(rest)).toBeUndefined();
});

async function submitFromLaterHub(s: Scenario): Promise<void> {
  // What a later hub would store: its digest covers the field.
  const spec = create(WorkSpecSchema);
  spec.$unknown = [{ no: 999, wireType: WireType.Varint, data: Uint8Array.of(1) }];
  const content = { ...(await contentOf(spec)), digest: "f".repeat(64) };
  const keys = await loadKeys(env.keysDir);
  const nats = await connectAsHub(env);
  const store = await openStore({
    nats,
    secret: keys.secret,
    replicas: 1,
    log: createLogger("test", "silent"),
  });
  await store.blobs.keep(content.digest, content.bundle, () =>
    writeWork(openHubState(store), { ...s.ref, author: "later" }, (known) => applyStep(known, { content })),
  );
  await store.close();
  await nats.close();
}

test("a spec with a field from a later version is refused, and the generation before stays enforced", async () => {
  const s = await scenario(env);
  await s.apply([data]);
  await submitFromLaterHub(s);

  await s.reaches("Applied", "False", "AgentTooOld");
  expect((await s.status()).error).toMatchObject({ type: "AgentTooOld", neededVersion: version });
  await s.erase(data);
  await s.appears(data);
  await s.apply([rest]);
  await s.vanishes(data);
});

test("a generation that stays enforced after a refusal does not end the pause of a missed one", async () => {
  const s = await scenario(env);
  await s.apply([data, rest]);
  await restartAgent(env, async () => {
    await s.submit([annotated(data, { "spokework.dev/actuation-mode": "Paused" }), rest]);
    await s.submit([rest]);
    await submitFromLaterHub(s);
  });
  await s.reaches("Applied", "False", "AgentTooOld");
  await s.submit([configMap("newest")]);
  await s.appears(configMap("newest"));
  await s.waits(data, "Paused");
  expect(await s.live(data)).toBeDefined();
});
