import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { toBinary } from "@bufbuild/protobuf";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { decodeWork } from "../../agent/state/records.js";
import { encodeRecord } from "../../agent/state/secret-format.js";
import { type ControlPlane, startControlPlane } from "../../cli/local/control-plane.js";
import { startHub } from "../../cli/local/hub.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { AdminService } from "../../proto/gen/spokework/v1/admin_pb.js";
import { WorkStateSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { IdentityService } from "../../proto/gen/spokework/v1/identity_pb.js";
import {
  applyAsGroup,
  editRecord,
  stateSecrets,
  storedCopies,
  storedRecord,
} from "../support/agent-state.js";
import { type TestCluster, testCluster } from "../support/control-plane.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { cloneControlPlane, copyEtcd, restoreEtcd } from "../support/etcd-copy.js";
import { eventually } from "../support/eventually.js";
import { helm } from "../support/hooks.js";
import { annotated, configMap, finished, inNamespace, job, once, secret } from "../support/objects.js";
import { pathOf, restartAgent, type Scenario, scenario } from "../support/scenario.js";
import { startSilentServer } from "../support/tcp.js";
import { webhookConfiguration } from "../support/webhook.js";

const migration = once(job("migrate"));
let env: TestEnvironment<"a">;

beforeAll(async () => {
  env = await startEnvironment({
    clusters: ["a"],
    audit: true,
    controllerManager: false,
    hubEnv: { SPOKEWORK_OUT_OF_TOUCH_AFTER: "12s" },
  });
});
afterAll(() => env?.stop());

const lease = "/apis/coordination.k8s.io/v1/namespaces/spokework-system/leases/spokework-agent";
const renewedAt = async () => (await env.clusters.a.request("GET", lease)).body.spec.renewTime;

/** The Job succeeds, the agent sees that, and its TTL removes it. */
async function finish(s: Scenario, object = migration): Promise<void> {
  await s.appears(object);
  await s.setStatus(object, finished("Complete"));
  await eventually(async () => (await s.statusOf(object)).Ready.status === "True");
  await s.erase(object);
  await s.waits(object, "AppliedOnce");
}

function applyTogether(works: Scenario[], manifestsOf: (s: Scenario) => any[]): Promise<string> {
  return applyAsGroup(
    env,
    env.clusters.a,
    works.map((s) => s.input(manifestsOf(s), {})),
  );
}

function startAgentOn(name: string, plane: ControlPlane, ...args: string[]): Promise<void> {
  // With the Lease's own id, it need not wait for a copied Lease to run out.
  const id = args.includes("--id") ? [] : ["--id", "agent-a"];
  return env.site.start({
    name,
    command: process.execPath,
    args: [cliPath, "agent", ...id, "--service-account-dir", plane.serviceAccountDir, ...args],
    env: childEnv({
      SPOKEWORK_HUB: env.hub.address,
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: String(plane.port),
    }),
  });
}

describe("a restored etcd", () => {
  test.each([
    { agent: "runs on", bumpRevision: false },
    { agent: "runs on", bumpRevision: true },
    { agent: "restarts", bumpRevision: false },
  ])(
    "converges and repeats nothing if the agent $agent (bump: $bumpRevision)",
    async ({ agent, bumpRevision }) => {
      const next = () => scenario(env);
      const [changed, deleted, orphaned, waves, reborn, paused] = [
        ...[await next(), await next(), await next()],
        ...[await next(), await next(), await next()],
      ] as [Scenario, Scenario, Scenario, Scenario, Scenario, Scenario];
      const [relisted, displaced] = [await next(), await next()];
      const [m, pruned, kept, replaced] = ["m", "pruned", "kept", "replaced"].map((name) => configMap(name));
      const gate = job("gate");
      const laterWave = annotated(migration, { "spokework.dev/wave": "1" });
      await applyTogether([changed, deleted, reborn, paused], (s) =>
        s === changed ? [m, pruned, kept, replaced] : [m],
      );
      for (const s of [orphaned, relisted, displaced]) await s.apply([m]);
      await waves.submit([gate, laterWave]);
      await Promise.all([reborn.remove(), waves.waits(laterWave, "WaitingForWave"), changed.reconcile()]);
      const copy = await copyEtcd(env.site, "a");

      // Only the live object says that it is to be kept, and the restore takes that back.
      await changed.edit(kept, { metadata: { annotations: { "spokework.dev/prune": "false" } } });
      await changed.erase(replaced);
      await changed.appears(replaced);
      await waves.setStatus(gate, finished("Complete"));
      // The work owns this one's successor, and the restore brings back the orphan.
      await relisted.remove({ orphan: true });
      await relisted.erase(m);
      // Someone else's object outlives the work, and the restore brings back the work's own.
      await env.client.pause(displaced.ref, { wait: true });
      await displaced.erase(m);
      await displaced.create(m);
      await env.client.resume(displaced.ref, { wait: true });
      await Promise.all([
        relisted.apply([m]),
        displaced.remove(),
        changed.apply([configMap("m", { key: "new" }), replaced, migration]),
        deleted.remove(),
        orphaned.remove({ orphan: true }),
        reborn.apply([m, migration]),
        paused.apply([configMap("m", { key: "new" })]),
      ]);
      await Promise.all([changed, waves, reborn].map((s) => finish(s)));
      await env.client.pause(paused.ref, { wait: true });

      const restore = () => restoreEtcd(env.site, "a", copy, { bumpRevision });
      await (agent === "restarts" ? restartAgent(env, restore) : restore());

      await changed.appears(m, { data: { key: "new" } });
      await Promise.all([
        changed.vanishes(pruned),
        deleted.vanishes(m),
        displaced.vanishes(m),
        reborn.appears(m),
      ]);
      await eventually(async () => !(await changed.live(kept)).metadata.labels);
      await eventually(async () => !(await orphaned.live(m)).metadata.labels);
      await waves.setStatus(gate, finished("Complete"));
      await paused.waits(m, "Paused");
      // The merged state is stored, too.
      await Promise.all([changed, waves, reborn].map((s) => s.reconcile()));
      await restartAgent(env);
      for (const s of [changed, waves, reborn]) {
        await s.reconcile();
        await s.reaches("Ready", "True");
        expect(s.writes(migration)).toHaveLength(1);
      }
      expect((await paused.live(m)).data).toEqual({ key: "value" });
      await relisted.remove();
      expect(await relisted.live(m)).toBeDefined();
      await changed.remove();
      expect([await changed.live(replaced), (await changed.live(kept))?.kind]).toEqual([
        undefined,
        "ConfigMap",
      ]);
      expect((await env.client.clusters.get("a")).status?.clone).toBeUndefined();
    },
  );

  test.each(["runs on", "restarts"])(
    "an orphan that another work has listed since stays an orphan if the agent %s",
    async (agent) => {
      const first = await scenario(env);
      const second = await first.sibling("second");
      const m = configMap("m");
      await first.apply([m]);
      await first.reconcile();
      const { uid } = (await first.live(m)).metadata;
      const copy = await copyEtcd(env.site, "a");
      await first.remove({ orphan: true });
      await second.apply([m]);

      const restore = () => restoreEtcd(env.site, "a", copy);
      await (agent === "restarts" ? restartAgent(env, restore) : restore());
      await eventually(async () => {
        const { managedFields } = (await first.live(m)).metadata;
        const ours = managedFields.filter(({ manager }: any) => manager.startsWith("spokework/"));
        expect(ours.map(({ manager }: any) => manager)).toEqual([`spokework/${second.name}`]);
      });
      expect(await second.remove()).toEqual({ leftBehind: [] });
      expect((await first.live(m))?.metadata.uid).toBe(uid);
    },
  );

  test("an orphan whose creation the copy has only as an intent is not taken for a copy", async () => {
    const s = await scenario(env);
    const [m, anchor] = [configMap("m"), configMap("anchor")];
    await s.apply([m]);
    await s.reconcile();
    const { uid, annotations } = (await s.live(m)).metadata;
    await env.kill("agent-a", "SIGSTOP");
    const { record, parts, keys, secret: holder } = await storedRecord(env.clusters.a, s.name);
    const state = decodeWork(record, parts)!;
    const intent = { uid: "", owned: false, lastApply: undefined, nonce: annotations["spokework.dev/nonce"] };
    Object.assign(state.inventory[0]!, intent);
    const earlier = { ...parts, state: gzipSync(toBinary(WorkStateSchema, state)) };
    await editRecord(env.clusters.a, s.name, encodeRecord(record, earlier, holder).keys);
    const copy = await copyEtcd(env.site, "a");
    await editRecord(env.clusters.a, s.name, keys);
    await env.kill("agent-a", "SIGCONT");
    await s.remove({ orphan: true });
    await s.erase(m);
    await s.apply([m, anchor]);
    await env.client.pause(s.ref, { wait: true });
    await s.submit([anchor]);

    await restoreEtcd(env.site, "a", copy);
    await env.client.resume(s.ref);
    await s.appears(anchor);
    await eventually(async () => expect((await s.live(m)).metadata.labels).toBeUndefined());
    expect([(await s.live(m)).metadata.uid, await s.condition("Owned")]).toEqual([uid, undefined]);
  });

  test("prunes again what it had pruned while a webhook kept it from storing its state", async () => {
    const s = await scenario(env);
    const [m, pruned] = [configMap("m"), configMap("pruned")];
    const guard = webhookConfiguration(s.name, "spokework-system", ["secrets"]);
    await s.apply([m, pruned]);
    await s.reconcile();
    await s.create(guard);
    const probe = () => env.clusters.a.request("POST", `${stateSecrets}?dryRun=All`, secret("probe", {}));
    await eventually(async () => (await probe()).status >= 400);
    const copy = await copyEtcd(env.site, "a");
    const inCopy = await renewedAt();
    await s.submit([m]);
    await s.vanishes(pruned);
    // With no state written, only the Lease shows that the copy is old.
    await eventually(async () => (await renewedAt()) !== inCopy);

    await restoreEtcd(env.site, "a", copy);
    await s.vanishes(pruned);
    await s.erase(guard);
    await s.remove();
  });

  test("prunes the restored objects of a deleted work whose namesake was stored before the restore was noticed", async () => {
    const works = [await scenario(env), await scenario(env)];
    const [s] = works as [Scenario];
    const [m, old] = [configMap("m"), configMap("old")];
    await applyTogether(works, () => [m, old]);
    const copy = await copyEtcd(env.site, "a");
    await s.remove();
    await s.apply([m]);
    await s.reconcile();
    const { request } = env.clusters.a;
    const { metadata, data } = (await request("GET", `${stateSecrets}/spokework-work-${s.name}`)).body;

    await env.kill("agent-a", "SIGSTOP");
    await restoreEtcd(env.site, "a", copy);
    const namesake = { metadata: { name: metadata.name, labels: metadata.labels }, data };
    await eventually(async () => (await request("POST", stateSecrets, namesake)).status === 201);
    expect(await s.live(old)).toBeDefined();
    await env.kill("agent-a", "SIGCONT");
    await s.vanishes(old);
    for (const each of works) await each.remove();
    expect(await s.live(m)).toBeUndefined();
  });

  test("a leader that missed its successor's whole term keeps to that one's pause and runs", async () => {
    const [paused, waves] = [await scenario(env), await scenario(env)];
    const [m, gate] = [configMap("m"), job("gate")];
    const laterWave = annotated(migration, { "spokework.dev/wave": "1" });
    await paused.apply([m]);
    await waves.submit([gate, laterWave]);
    await Promise.all([waves.waits(laterWave, "WaitingForWave"), paused.reconcile()]);
    await env.kill("agent-a", "SIGSTOP");
    // In the copy, a repair and the migration are due.
    await Promise.all([paused.erase(m), waves.setStatus(gate, finished("Complete"))]);
    const copy = await copyEtcd(env.site, "a");

    await startAgentOn("agent-successor", env.clusters.a, "--id", "successor");
    await finish(waves);
    await env.client.pause(paused.ref, { wait: true });
    await env.hold("agent-successor", "SIGKILL");
    await restoreEtcd(env.site, "a", copy);

    const inCopy = await renewedAt();
    await env.kill("hub", "SIGSTOP");
    await env.kill("agent-a", "SIGCONT");
    await eventually(async () => (await renewedAt()) !== inCopy);
    await delay(3000);
    await env.kill("hub", "SIGCONT");
    await paused.waits(m, "Paused");
    await waves.reconcile();
    await waves.reaches("Ready", "True");
    expect([await paused.live(m), await waves.live(migration)]).toEqual([undefined, undefined]);
    expect(waves.writes(migration)).toHaveLength(1);
  });

  test("an agent that starts without the hub repairs drift, and runs nothing once until it has asked", async () => {
    const s = await scenario(env);
    const [gate, m] = [job("gate"), configMap("m")];
    const laterWave = annotated(migration, { "spokework.dev/wave": "1" });
    await s.submit([gate, m, laterWave]);
    await s.waits(laterWave, "WaitingForWave");
    await restartAgent(env, async () => {
      await env.hold("hub");
      await s.setStatus(gate, finished("Complete"));
      await s.erase(m);
      await env.release("agent-a");
      await s.appears(m);
      await delay(1000);
      expect(await s.live(migration)).toBeUndefined();
      await env.release("hub");
    });
    await s.appears(migration);
  });
});

describe("the agent's Secrets", () => {
  const stored = async (): Promise<Record<string, unknown>> => {
    const { body } = await env.clusters.a.request("GET", `${stateSecrets}?labelSelector=spokework.dev/state`);
    return Object.fromEntries(body.items.map(({ metadata, data }: any) => [metadata.name, data]));
  };

  test("are written again when they are deleted or overwritten while it runs", async () => {
    const [s, other] = [await scenario(env), await scenario(env)];
    const group = await applyTogether([s, other], () => [configMap("m")]);
    await s.apply([configMap("m"), configMap("large", { key: randomBytes(150_000).toString("base64") })]);
    await s.reconcile();
    const before = await stored();
    const chunk = Object.keys(before).find((name) => name.startsWith("spokework-chunk-"));
    const { request } = env.clusters.a;
    await request("PATCH", `${stateSecrets}/${chunk}`, { data: { chunk: "AAAA" } });
    await request("PATCH", `${stateSecrets}/${group}`, { data: null });
    await request("PATCH", `${stateSecrets}/spokework-identity`, { data: { identity: "AAAA" } });
    await request("PATCH", `${stateSecrets}/spokework-ledger`, { metadata: { labels: null } });
    await eventually(async () => expect(await stored()).toEqual(before));
    await request("DELETE", stateSecrets);
    await eventually(async () => expect(await stored()).toEqual(before));
  });

  test.each(["is deleted", "comes back beside its works' newer records"])(
    "nothing runs again, and the works keep their objects, if a group %s",
    async (what) => {
      const works = [await scenario(env), await scenario(env)];
      const path = `${stateSecrets}/${await applyTogether(works, () => [configMap("m")])}`;
      const { request } = env.clusters.a;
      const { metadata, data } = (await request("GET", path)).body;
      for (const s of works) if (what !== "is deleted") await s.remove();
      for (const s of works) {
        await s.apply([configMap("m"), migration]);
        await finish(s);
      }
      await restartAgent(env, async () => {
        const old = { metadata: { name: metadata.name, labels: metadata.labels }, data };
        const answer = await (what === "is deleted"
          ? request("DELETE", path)
          : request("POST", stateSecrets, old));
        expect(answer.status).toBeLessThan(300);
      });
      for (const s of works) {
        await s.reconcile();
        expect(s.writes(migration)).toHaveLength(1);
        expect(await storedCopies(env.clusters.a, s.name)).toHaveLength(1);
        await s.remove();
        expect(await s.live(configMap("m"))).toBeUndefined();
      }
    },
  );

  test("without its ledger, the agent writes nothing until the cluster's pause can reach it", async () => {
    const s = await scenario(env);
    await s.apply([configMap("m")]);
    await env.client.clusters.pause("a", { wait: true });
    await restartAgent(env, async () => {
      await env.clusters.a.request("DELETE", `${stateSecrets}/spokework-ledger`);
      await s.erase(configMap("m"));
      // This replica gives the agent a session, and names a NATS that never says a word.
      const silent = await startSilentServer();
      const advertised = { SPOKEWORK_ADVERTISE_NATS: `tls://${silent.address}` };
      const { address } = await startHub(env.site, "hub-2", { ...env, env: advertised });
      await startAgentOn("agent-deaf", env.clusters.a, "--hub", address);
      await eventually(async () => (await env.client.clusters.get("a")).status?.connected === true);
      await delay(6000);
      for (const name of ["agent-deaf", "hub-2"]) await env.hold(name);
      silent.stop();
    });
    await s.waits(configMap("m"), "Paused");
    expect(await s.live(configMap("m"))).toBeUndefined();
    await env.client.clusters.resume("a", { wait: true });
  });
});

describe("objects restored with new UIDs", () => {
  async function restoreAsCopies(s: Scenario, objects: any[]): Promise<void> {
    await s.apply(objects);
    await env.client.pause(s.ref, { wait: true });
    for (const object of objects) {
      const { labels, annotations } = (await s.live(object)).metadata;
      await s.erase(object);
      await s.create({ ...object, metadata: { ...object.metadata, labels, annotations } }, "velero-server");
    }
    await env.client.resume(s.ref);
    await eventually(async () => {
      for (const { metadata } of objects)
        expect((await s.condition("Owned")).message).toContain(`${s.namespace}/${metadata.name}`);
    });
  }
  const adopt = (s: Scenario, objects: any[]) =>
    env.cli(["apply", "-f", "-", "--name", s.name, "--cluster", "a", "--adopt", "--wait"], {
      stdin: objects.map((each) => JSON.stringify(inNamespace(each, s.namespace))).join("\n---\n"),
    });

  test("are named and not pruned, until an apply with --adopt takes them back", async () => {
    const s = await scenario(env);
    const [m, dropped, seed] = [configMap("m"), configMap("dropped"), once(configMap("seed"))].map((each) =>
      inNamespace(each, s.namespace),
    );
    await restoreAsCopies(s, [m, dropped, seed]);
    await s.apply([m, seed]);
    await s.waits(dropped, "UidChanged");
    const described = await env.cli(["describe", "work", s.name, "--cluster", "a"]);
    expect(described.stdout).toContain(`spokework apply -f PATH --name ${s.name} --cluster a --adopt`);
    expect(await adopt(s, [m, seed])).toMatchObject({ code: 0 });
    await s.vanishes(dropped);
    await eventually(async () => (await s.condition("Owned")) === undefined);
    expect(await s.remove()).toEqual({ leftBehind: [] });
    expect([await s.live(m), await s.live(seed)]).toEqual([undefined, undefined]);
  });

  test("are named by delete, with a command that takes them back", async () => {
    const s = await scenario(env);
    await restoreAsCopies(s, [configMap("m")]);
    const { stdout } = await env.cli(["delete", "work", s.name, "--cluster", "a", "--wait"]);
    expect(stdout).toContain(`but these objects stay:\n  ConfigMap ${s.namespace}/m`);
    expect(stdout).toContain(`--name ${s.name} --cluster a --adopt`);
    expect(await adopt(s, [configMap("m")])).toMatchObject({ code: 0 });
    await s.remove();
    expect(await s.live(configMap("m"))).toBeUndefined();
  });
});

describe("another cluster under the same name", () => {
  let clone: TestCluster;
  const cloneOf = async () => (await env.client.clusters.get("a")).status?.clone;

  test("a clone is an alarm, and the first keeps the name across restarts of the hub and of both agents", async () => {
    const s = await scenario(env);
    await s.apply([configMap("m")]);
    clone = await cloneControlPlane(env.site, "a", await copyEtcd(env.site, "a"), "clone");
    await startAgentOn("agent-clone", clone);
    await eventually(async () => (await cloneOf()) !== undefined);
    expect((await env.cli(["get", "cluster", "a"])).stdout).toContain("Connected,Cloned");
    expect((await env.cli(["doctor"])).stdout).toMatch(/a: identity +broken +a second live cluster/);
    const { entries } = await env.client.connection.stub(AdminService).listAuditEntries({ cluster: "a" });
    expect(entries.filter(({ action }) => action === "CloneDetected")).toHaveLength(1);

    await restartAgent(env, async () => {
      await Promise.all([env.kill("hub"), env.kill("agent-clone")]);
      await env.ready("hub");
      await expect(env.client.pause(s.ref, { wait: true, timeoutMs: 6000 })).rejects.toThrow("waiting for");
    });
    await env.client.resume(s.ref);
    await s.apply([configMap("m", { key: "new" })]);
    expect((await s.live(configMap("m"))).data).toEqual({ key: "new" });
    const { body } = await clone.request("GET", pathOf(configMap("m"), s.namespace));
    expect(body.data).toEqual({ key: "value" });

    await Promise.all(["agent-clone", "apiserver-clone"].map((name) => env.hold(name, "SIGKILL")));
    await eventually(async () => (await cloneOf()) === undefined);
  });

  test("a rebuilt cluster is a new install, where what ran once is uncertain until a rerun", async () => {
    const s = await scenario(env);
    const [hooked, restored, staged] = [
      await s.sibling("hooked"),
      await s.sibling("restored"),
      await s.sibling("staged"),
    ];
    await s.apply([configMap("m"), migration]);
    await finish(s);
    const [init, key, gate] = [
      helm(job("init"), "pre-install"),
      helm(configMap("key"), "pre-install"),
      job("gate"),
    ];
    const late = annotated(configMap("late"), { "spokework.dev/wave": "1" });
    await hooked.submit([init, configMap("app")]);
    await staged.submit([gate, late]);
    for (const each of [init, gate]) {
      await s.appears(each);
      await s.setStatus(each, finished("Complete"));
    }
    await Promise.all([hooked, staged].map((each) => each.reaches("Ready", "True")));
    await hooked.apply([init, configMap("app", { key: "new" })]);
    for (const version of ["1", "2"]) await restored.apply([key, configMap("data", { version })]);
    await Promise.all(["agent-a", "apiserver-a"].map((name) => env.hold(name, "SIGKILL")));
    const rebuilt = testCluster(await startControlPlane(env.site, "rebuilt", { disposable: true }));
    await rebuilt.request("POST", "/api/v1/namespaces", { metadata: { name: s.namespace } });
    await rebuilt.request(
      "POST",
      `/api/v1/namespaces/${s.namespace}/configmaps`,
      configMap("data", { version: "2" }),
    );
    const { token } = await env.client.connection.stub(IdentityService).createToken({ cluster: "a" });
    await startAgentOn("agent-rebuilt", rebuilt, "--token", token);
    const exists = async (object: any) =>
      (await rebuilt.request("GET", pathOf(object, s.namespace))).status === 200;

    await s.fails(migration, "ApplyOnceUncertain");
    await s.reaches("Ready", "Unknown", "ApplyOnceUncertain");
    await eventually(() => exists(configMap("m")));
    expect([await exists(migration), await cloneOf()]).toEqual([false, undefined]);
    await env.client.sync(s.ref, { rerun: true, wait: true });
    expect(await exists(migration)).toBe(true);

    await hooked.reaches("Applied", "Unknown", "WaitingForHook");
    await staged.waits(late, "WaitingForWave");
    await eventually(() => exists(init));
    expect([await exists(configMap("app")), await exists(late)]).toEqual([false, false]);
    await rebuilt.request("PATCH", `${pathOf(init, s.namespace)}/status`, { status: finished("Complete") });
    await eventually(() => exists(configMap("app")));
    // Something of this work was put back from a backup, so it is no new install.
    await restored.reconcile();
    expect(await exists(key)).toBe(false);
  });

  test("a revocation and a new token move the name to a cluster that was refused as a clone", async () => {
    const work = { cluster: "a", name: "moved", manifests: [inNamespace(configMap("moved"), "default")] };
    expect(await env.cli(["credential", "revoke", "--cluster", "a"])).toMatchObject({ code: 0 });
    const { token } = await env.client.connection.stub(IdentityService).createToken({ cluster: "a" });
    await env.release("apiserver-clone");
    await env.ready("apiserver-clone");
    await startAgentOn("agent-moved", clone, "--token", token);
    await env.client.apply(work, { wait: true, timeoutMs: 90_000 });
    expect((await clone.request("GET", pathOf(configMap("moved"), "default"))).status).toBe(200);
  });
});
