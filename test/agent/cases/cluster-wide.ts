import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { editRecord, loseRecord, stateSecrets } from "../../support/agent-state.js";
import type { TestEnvironment } from "../../support/environment.js";
import { eventually } from "../../support/eventually.js";
import {
  configMap,
  deployment,
  finished,
  forAll,
  job,
  namespace,
  once,
  secret,
} from "../../support/objects.js";
import { restartAgent, scenario } from "../../support/scenario.js";

const many = (count: number, value: string) =>
  Array.from({ length: count }, (_, index) => configMap(`m${index}`, { value }));

/** These disturb the whole cluster, its agent or the hub, so they run one at a time. */
export function clusterWideCases(env: () => TestEnvironment<"a">) {
  test("a paused cluster holds every work, across a restart and for a pause set while the agent was away", async () => {
    const [s, doomed] = [await scenario(env()), await scenario(env())];
    for (const each of [s, doomed]) await each.apply([configMap("m")]);
    await restartAgent(env(), async () => {
      await env().client.clusters.pause("a");
      await s.erase(configMap("m"));
    });
    await s.reaches("Paused", "True", "ClusterPaused");
    await s.waits(configMap("m"), "Paused");
    await restartAgent(env(), () => env().clusters.a.request("DELETE", `${stateSecrets}/spokework-ledger`));
    await s.submit([configMap("m"), configMap("n")]);
    await s.waits(configMap("n"), "Paused");
    await env().client.delete(doomed.ref);
    await doomed.waits(configMap("m"), "Paused");
    expect([s, doomed].map((each) => each.writes(configMap("m")).length)).toEqual([1, 1]);
    await env().client.clusters.resume("a", { wait: true });
    await doomed.vanishes(configMap("m"));
    await s.reaches("Applied", "True");
  });

  test("a cluster's window holds the works and namespaces that it names", async () => {
    const [held, free] = [await scenario(env()), await scenario(env())];
    const syncWindows = [
      { kind: "deny", schedule: "* * * * *", duration: "1h", namespaces: [held.namespace] },
    ];
    await env().client.api.clusters.applyCluster({ name: "a", spec: { syncWindows } });
    await held.submit([configMap("m")], {
      syncWindows: [{ kind: "allow", schedule: "* * * * *", duration: "1h" }],
    });
    await free.apply([configMap("m")]);
    await held.reaches("Applied", "Unknown", "BlockedBySyncWindow");
    await env().client.api.clusters.applyCluster({ name: "a", spec: {} });
    await held.reaches("Applied", "True");
  });

  test("a restart writes nothing to a converged work and re-runs nothing, and catches up on what it missed", async () => {
    const [quiet, deleted, from] = [await scenario(env()), await scenario(env()), await scenario(env())];
    const to = await from.sibling("z");
    const objects = [deployment("web"), configMap("m"), once(job("migrate"))];
    await Promise.all([
      quiet.apply(objects),
      deleted.apply([configMap("m")]),
      from.apply([configMap("moving"), configMap("staying")]),
    ]);
    await quiet.erase(job("migrate"));
    await quiet.reconcile();
    const { uid } = (await from.live(configMap("moving"))).metadata;
    await restartAgent(env(), async () => {
      await env().client.delete(deleted.ref);
      await to.submit([configMap("moving"), ...many(200, "x".repeat(2000))]);
      await from.submit([configMap("staying")]);
    });
    await env().client.waitUntilDeleted(deleted.ref);
    expect(await deleted.live(configMap("m"))).toBeUndefined();
    await Promise.all([from.reaches("Applied", "True"), to.reaches("Applied", "True"), quiet.reconcile()]);
    expect((await to.live(configMap("moving"))).metadata.uid).toBe(uid);
    expect(objects.map((object) => quiet.writes(object).length)).toEqual([1, 1, 1]);
  });

  test("a converged work is neither written nor read, across the renewal of its watches", async () => {
    const s = await scenario(env());
    await s.apply([deployment("web"), configMap("m")]);
    await s.reconcile();
    const since = new Date().toISOString();
    await delay(21_000);
    const requests = env()
      .clusters.a.auditEvents()
      .filter((event) => event.user.username === "spokework-agent" && event.requestReceivedTimestamp > since);
    expect(requests.length).toBeGreaterThan(0);
    const touching = ({ objectRef, verb }: any) =>
      objectRef?.namespace === s.namespace ||
      objectRef?.name?.endsWith(`-${s.name}`) ||
      (verb === "list" && !objectRef.namespace && /^(configmaps|deployments)$/.test(objectRef.resource));
    expect(requests.filter(touching)).toEqual([]);
  });

  test.each(["hub", "nats", "agent-a"])(
    "killing %s in the middle of an apply loses nothing, and what it created is still ours",
    async (name) => {
      const s = await scenario(env());
      const objects = many(300, "1");
      await s.submit(objects);
      if (name === "agent-a") await s.appears(objects[0]);
      await env().kill(name);
      await env().client.wait(s.ref, { timeoutMs: 90_000 });
      const count = async () =>
        (
          await env().clusters.a.request("GET", `/api/v1/namespaces/${s.namespace}/configmaps`)
        ).body.items.filter((item: any) => item.data.value).length;
      expect(await count()).toBe(300);
      await env().ready(name);
      await s.remove();
      expect(await count()).toBe(0);
    },
  );

  test("the agent keeps enforcing with the hub gone, also after its own restart", async () => {
    const s = await scenario(env());
    await s.apply([configMap("m")]);
    await env().hold("hub");
    try {
      await env().kill("agent-a");
      await s.erase(configMap("m"));
      await s.appears(configMap("m"));
    } finally {
      await env().release("hub");
    }
    await env().ready("agent-a");
  });

  test("state that is deleted or damaged is rebuilt from the hub, and what may have run does not run", async () => {
    const [lost, damaged] = [await scenario(env()), await scenario(env())];
    for (const s of [lost, damaged]) {
      await s.apply([configMap("m"), once(job("ran"))]);
      await s.setStatus(job("ran"), finished("Complete"));
      await s.reaches("Ready", "True");
      await s.erase(job("ran"));
      await s.reconcile();
    }
    await restartAgent(env(), async () => {
      await loseRecord(env().clusters.a, lost.name);
      await editRecord(env().clusters.a, damaged.name, { state: Buffer.alloc(3) });
      for (const s of [lost, damaged])
        await s.submit([configMap("m"), once(job("ran")), once(job("unknown"))]);
    });
    for (const s of [lost, damaged]) {
      await s.fails(job("unknown"), "ApplyOnceUncertain");
      await env().client.sync(s.ref, { rerun: true, wait: true });
      expect([job("ran"), job("unknown")].map((object) => s.writes(object).length)).toEqual([1, 1]);
      await s.remove();
      expect(await s.live(configMap("m"))).toBeUndefined();
    }
  });

  test("after its state is lost, a repair still leaves alone the fields that only a change may set", async () => {
    const s = await scenario(env());
    const ignoreFields = [{ condition: "OnSpokeChange", jsonPaths: [".spec.replicas"] }];
    const updateStrategy = { type: "ServerSideApply", serverSideApply: { force: true, ignoreFields } };
    await s.apply([deployment("web")], forAll({ updateStrategy }));
    await s.edit(deployment("web"), { spec: { replicas: 9 } });
    await restartAgent(env(), () => loseRecord(env().clusters.a, s.name));
    await s.reconcile();
    await s.reaches("Applied", "True");
    expect((await s.live(deployment("web"))).spec.replicas).toBe(9);
  });

  test("a prune waits for the hub to confirm that no write is on its way, and survives a restart", async () => {
    const s = await scenario(env());
    const brake = (mode: string) =>
      s.edit(configMap("dropped"), { metadata: { annotations: { "spokework.dev/actuation-mode": mode } } });
    await s.apply([configMap("m"), configMap("dropped")]);
    await brake("Paused");
    await s.submit([configMap("m")]);
    await s.waits(configMap("dropped"), "Paused");
    await env().hold("hub");
    try {
      await env().kill("agent-a");
      await Promise.all([brake("Reconciling"), s.erase(configMap("m"))]);
      await s.appears(configMap("m"));
      await delay(1000);
      expect(await s.live(configMap("dropped"))).toBeDefined();
    } finally {
      await env().release("hub");
    }
    await s.vanishes(configMap("dropped"));
    await env().ready("agent-a");
  });

  test("a leader that cannot renew its Lease stops writing", async () => {
    const s = await scenario(env());
    await s.apply([configMap("m")]);
    const refusing = await s.create({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: s.name },
      webhooks: [
        {
          name: "absent.example.com",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "spokework-system" } },
          rules: [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["leases"] }],
          clientConfig: { service: { namespace: s.namespace, name: "absent" } },
        },
      ],
    });
    try {
      await s.reaches("Applied", "Unknown", "ClusterOutOfTouch");
      await s.erase(configMap("m"));
      await delay(1500);
      expect(await s.live(configMap("m"))).toBeUndefined();
    } finally {
      await s.erase(refusing);
    }
    await s.appears(configMap("m"));
  });

  test("with an APIService down, other kinds apply and no Namespace is deleted", async () => {
    const s = await scenario(env());
    const space = namespace(`${s.name}-x`);
    const spec = {
      group: "down.example.com",
      version: "v1",
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: { namespace: s.namespace, name: "absent" },
    };
    const down = await s.create({
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.down.example.com" },
      spec,
    });
    try {
      await eventually(
        async () => (await env().clusters.a.request("GET", "/apis/down.example.com/v1")).status === 503,
      );
      await s.apply([space, configMap("m")]);
      await s.submit([configMap("m")]);
      expect((await s.fails(space, "DeleteBlocked")).message).toContain("cannot be established");
    } finally {
      await s.erase(down);
    }
    await s.vanishes(space);
  });

  test("after a wipe of the store, a change of labels leaves the cluster's windows in force", async () => {
    const s = await scenario(env());
    const syncWindows = [{ kind: "deny", schedule: "* * * * *", duration: "1h", works: [s.name] }];
    await env().client.clusters.apply({ name: "a", spec: { syncWindows } });
    await s.submit([configMap("m")]);
    await s.waits(configMap("m"), "BlockedBySyncWindow");
    await env().hold("nats");
    rmSync(join(env().dir, "nats"), { recursive: true });
    await env().release("nats");
    await s.reaches("Applied", "Unknown", "Unclaimed");
    await env().client.clusters.label("a", { set: { tier: "edge" } });
    await s.submit([configMap("m")]);
    await s.reaches("Applied", "Unknown", "BlockedBySyncWindow");
    await env().client.clusters.apply({ name: "a", labels: { tier: "edge" } });
    await s.appears(configMap("m"));
  });

  test("a rejected Secret's values appear nowhere, plain or base64", async () => {
    const s = await scenario(env());
    const value = "hunter2-planted-value";
    const bad = [
      secret("mistyped", { data: { key: { nested: value } } }),
      secret("not-base64", { data: { key: value } }),
      secret("listed", { stringData: [value] }),
      secret("docker", {
        type: "kubernetes.io/dockerconfigjson",
        stringData: { ".dockerconfigjson": value },
      }),
    ];
    await s.submit(bad);
    for (const object of bad) await s.fails(object, "Invalid");
    const commands = [
      ["get", "work", s.name, "-o", "yaml"],
      ["describe", "work", s.name],
      ["history", "work", s.name],
    ];
    const outputs = await Promise.all(commands.map((args) => env().cli([...args, "--cluster", "a"])));
    const logs = ["hub", "agent-a"].map((name) =>
      readFileSync(join(env().dir, "logs", `${name}.log`), "utf8"),
    );
    const everything = JSON.stringify([outputs, logs]);
    expect(everything).toContain("mistyped");
    for (const form of [value, Buffer.from(value).toString("base64")]) expect(everything).not.toContain(form);
  });
}
