import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { sleep } from "../../shared/base/backoff.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { configMap, deployment, job, once, secret } from "../support/objects.js";
import { scenario } from "../support/scenario.js";
import { startWebhook, webhookConfiguration } from "../support/webhook.js";

// These cases obstruct the whole agent, so they have a control plane of their own and run one at a time.
let env: TestEnvironment<"a">;
beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a"], audit: true });
});
afterAll(() => env?.stop());

const home = "spokework-system";
const wait = { wait: true, timeoutMs: 90_000 };

/** The API server takes a moment to act on a new webhook, policy or quota. */
function inForce(namespace: string, resource: string, probe: any) {
  const path = `/api/v1/namespaces/${namespace}/${resource}?dryRun=All`;
  return eventually(async () => (await env.clusters.a.request("POST", path, probe)).status >= 400);
}
const stateIsRefused = () => inForce(home, "secrets", secret("probe", {}));

async function webhook(decide: (request: any) => any) {
  const server = await startWebhook(env.keysDir, decide);
  onTestFinished(server.stop);
  return server;
}

describe("a work that keeps the agent from storing its state", () => {
  test("shows in the status and in doctor, runs nothing once, and is rolled back", async () => {
    const s = await scenario(env);
    const guard = (failurePolicy: string) =>
      webhookConfiguration(s.name, home, ["secrets"], { failurePolicy });
    await s.apply([guard("Ignore")]);
    await s.submit([guard("Fail")]);
    await stateIsRefused();

    const newcomer = await s.sibling("new");
    await newcomer.submit([configMap("new")]);
    await s.submit([guard("Fail"), once(job("migrate")), configMap("added")]);
    await s.appears(configMap("added"));
    expect((await s.reaches("Applied", "False", "Unavailable")).message).toContain("hook.example.com");
    await newcomer.reaches("Applied", "False", "Unavailable");
    await eventually(async () =>
      expect((await env.cli(["doctor"])).stdout).toMatch(/its state.*hook\.example/),
    );
    expect(await s.live(job("migrate"))).toBeUndefined();
    expect(await s.live(configMap("new"))).toBeUndefined();

    await env.client.api.works.rollbackWork({ ...s.ref, toGeneration: 1 });
    await s.reaches("Applied", "True");
    await s.vanishes(configMap("added"));
    await newcomer.reaches("Applied", "True");
    await eventually(async () => (await env.cli(["doctor"])).code === 0);
    await s.remove();
  });

  test("is deleted, also when its webhook hangs", async () => {
    const s = await scenario(env);
    const { clientConfig } = await webhook(() => undefined);
    const guard = webhookConfiguration(s.name, home, ["secrets"], { clientConfig, timeoutSeconds: 2 });
    await s.submit([guard]);
    await stateIsRefused();
    await s.remove();
    expect(await s.live(guard)).toBeUndefined();
  });

  test("drops its webhook while another work waits to be deleted and created again", async () => {
    const [s, other] = [await scenario(env), await scenario(env)];
    await other.apply([configMap("old")]);
    // The deletion then gets as far as its tombstone, as when a webhook arrives in the middle of it.
    let ledgerRefused = false;
    const { clientConfig } = await webhook(({ name }) => {
      ledgerRefused ||= name === "spokework-ledger";
      return { allowed: name !== "spokework-ledger" && name !== "probe" };
    });
    const guard = webhookConfiguration(s.name, home, ["secrets"], { clientConfig });
    await s.submit([guard, configMap("rest")]);
    await stateIsRefused();
    await env.client.delete(other.ref);
    await other.vanishes(configMap("old"));
    await eventually(async () => ledgerRefused);
    await other.submit([configMap("new")]);

    await s.submit([configMap("rest")]);
    await s.vanishes(guard);
    await other.appears(configMap("new"));
  });

  test("is not put back to its stored generation by a new leader that cannot reach the hub", async () => {
    const s = await scenario(env);
    const version = (value: string) => configMap("settings", { value });
    const guard = webhookConfiguration(s.name, home, ["secrets"], { failurePolicy: "Fail" });
    const lease = `/apis/coordination.k8s.io/v1/namespaces/${home}/leases/spokework-agent`;
    const readLease = async () => (await env.clusters.a.request("GET", lease)).body;
    await s.apply([version("stored")]);
    await s.create(guard);
    await stateIsRefused();
    await s.submit([version("newer")]);
    await s.appears(version(""), { data: { value: "newer" } });

    const { leaseTransitions } = (await readLease()).spec;
    await env.hold("hub", "SIGKILL");
    await env.kill("agent-a");
    await eventually(async () => (await readLease()).spec.leaseTransitions > leaseTransitions);
    await s.erase(guard);
    // A leader that trusts its state starts without the hub after 5 s.
    await sleep(8000);
    const { data } = await s.live(version(""));
    await env.release("hub");
    expect(data).toEqual({ value: "newer" });
    await env.ready("hub");
    await s.apply([version("newest")]);
    await eventually(async () => !("spokework.dev/stale-state" in (await readLease()).metadata.annotations));
  });

  test("repairs the backend of a webhook that its operator registered", async () => {
    const s = await scenario(env);
    const backend = (image: string) => deployment("backend", {}, { image });
    await s.apply([backend("broken")]);
    const { clientConfig } = await webhook(async () => ({
      allowed: (await s.live(backend(""))).spec.template.spec.containers[0].image === "repaired",
    }));
    const guard = webhookConfiguration(s.name, home, ["secrets"], { clientConfig });
    await s.create(guard);
    await stateIsRefused();
    await s.apply([backend("repaired")]);
    await s.erase(guard);
  });

  test("is rolled back when its webhook refuses the agent's Lease too", async () => {
    const s = await scenario(env);
    const guard = (failurePolicy: string) => webhookConfiguration(s.name, home, ["*"], { failurePolicy });
    await s.apply([guard("Ignore")]);
    await s.submit([guard("Fail")]);
    await eventually(async () => expect((await env.cli(["doctor"])).stdout).toContain("cannot renew"));
    await env.client.rollback(s.ref, wait);
    await s.remove();
  });
});

test("works that wait for a hanging webhook hold up neither a healthy work nor a pause", async () => {
  const stuck = await scenario(env);
  const healthy = await scenario(env);
  let hanging = true;
  const { clientConfig, counts } = await webhook(({ name }) => {
    if (name === "probe") return { allowed: false };
    return hanging && name.startsWith("stuck") ? undefined : { allowed: true };
  });
  const guard = webhookConfiguration(stuck.name, stuck.namespace, ["configmaps"], {
    clientConfig,
    timeoutSeconds: 30,
  });
  await stuck.create(guard);
  await inForce(stuck.namespace, "configmaps", configMap("probe"));
  const names = Array.from({ length: 50 }, (_, index) => `stuck-${index}`);
  for (const name of names) await env.client.apply({ ...stuck.input([configMap(name)], {}), name });
  await eventually(() => counts.waiting >= 32);

  await healthy.apply([configMap("healthy")]);
  await env.client.pause(healthy.ref, wait);
  // This one has a write waiting in line, which must be called off.
  const last = { cluster: "a", name: names.at(-1)! };
  await env.client.pause(last, wait);
  expect(counts).toEqual({ waiting: 32, givenUp: 0 });

  hanging = false;
  for (const name of names.slice(0, -1)) await stuck.appears(configMap(name));
  expect(await stuck.live(configMap(last.name))).toBeUndefined();
  await stuck.erase(guard);
});

test("a delete that hangs is retried as a dry run, which a pause does not wait for", async () => {
  const s = await scenario(env);
  await s.apply([configMap("doomed")]);
  const dryRuns: boolean[] = [];
  const { clientConfig, counts } = await webhook(({ name, dryRun }) => {
    if (name !== "doomed") return { allowed: name !== "probe" };
    dryRuns.push(dryRun);
    return undefined;
  });
  const guard = webhookConfiguration(s.name, s.namespace, ["configmaps"], {
    clientConfig,
    timeoutSeconds: 4,
  });
  await s.create(guard);
  await inForce(s.namespace, "configmaps", configMap("probe"));
  await env.client.delete(s.ref);
  await eventually(() => dryRuns.length >= 2 && counts.waiting > 0);
  await env.client.pause(s.ref, wait);
  expect(dryRuns).toEqual([false, ...dryRuns.slice(1).map(() => true)]);
  await s.erase(guard);
  await env.client.resume(s.ref);
  await s.vanishes(configMap("doomed"));
});

test("a kind that answers 429 waits for as long as it is told, and no other does", async () => {
  const s = await scenario(env);
  let calls = 0;
  const { clientConfig } = await webhook(({ name }) => {
    if (name === "slow") calls++;
    const details = name === "slow" ? { retryAfterSeconds: 30 } : undefined;
    return { allowed: false, status: { code: 429, message: "busy", details } };
  });
  const guard = webhookConfiguration(s.name, s.namespace, ["serviceaccounts"], { clientConfig });
  const account = (name: string) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });
  await s.create(guard);
  await inForce(s.namespace, "serviceaccounts", account("probe"));
  await s.submit([account("slow"), deployment("web")]);
  expect((await s.fails(account("slow"), "Unavailable")).message).toContain("429");
  await s.appears(deployment("web"));
  await (await s.sibling("other")).apply([configMap("other")]);
  expect(calls).toBe(1);
  await s.erase(guard);
});
