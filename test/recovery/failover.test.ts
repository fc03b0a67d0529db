import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startControlPlane } from "../../cli/local/control-plane.js";
import { answersOk } from "../../cli/local/http.js";
import { childEnv, cliPath } from "../../cli/local/self.js";
import { type Client, createClient, findCondition } from "../../client/index.js";
import { initKeys } from "../../hub/identity/keys.js";
import { ensureStream, recordStream } from "../../hub/store/streams.js";
import { type TestCluster, testCluster } from "../support/control-plane.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { metric } from "../support/hub-replicas.js";
import { connectAsHub } from "../support/jetstream.js";
import { configMap, secret } from "../support/objects.js";
import { startBalancer, type TcpServer } from "../support/tcp.js";

// Two hubs on three NATS nodes behind one address, and three agent pods for one cluster.

const cluster = "edge";
const hubs = ["hub", "hub-2"];
const pods = ["pod-1", "pod-2", "pod-3"];
const applied = { wait: true, timeoutMs: 90_000 };

let env: TestEnvironment;
let spoke: TestCluster;
let balancer: TcpServer;
let client: Client;
let replicas: Client[];
const podUrls = new Map<string, string>();

async function startPod(name: string, token: string): Promise<void> {
  const listen = `127.0.0.1:${await env.site.port(`${name}.http`)}`;
  podUrls.set(name, `http://${listen}`);
  await env.site.start({
    name,
    command: process.execPath,
    args: [cliPath, "agent", "--id", name, "--hub", balancer.address, "--http-listen", listen],
    env: childEnv({
      SPOKEWORK_TOKEN: token,
      SPOKEWORK_SERVICE_ACCOUNT_DIR: spoke.serviceAccountDir,
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: String(spoke.port),
    }),
    isReady: () => answersOk(`http://${listen}/readyz`),
  });
}

beforeAll(async () => {
  env = await startEnvironment({ clusters: [], natsNodes: 3 });
  const [second, plane] = await Promise.all([
    env.addHub("hub-2"),
    startControlPlane(env.site, cluster, { disposable: true }),
  ]);
  spoke = testCluster(plane);
  balancer = await startBalancer([env.hub.address, second.address]);
  client = await createClient({ ...env.endpoint, address: balancer.address });
  replicas = [env.client, await createClient({ ...env.endpoint, address: second.address })];
  const token = (await env.cli(["token", "create", cluster, "-o", "token"])).stdout.trim();
  await Promise.all(pods.map((name) => startPod(name, token)));
  await client.apply(work("first", "1"), applied);
});

afterAll(async () => {
  for (const each of [client, replicas?.[1]]) each?.close();
  await env?.stop();
  balancer?.stop();
});

function work(name: string, value: string, objects = [name]) {
  return { cluster, name, manifests: objects.map((each) => configMap(each, { value })) };
}

const pathOf = (name: string): string => `/api/v1/namespaces/default/configmaps/${name}`;
const liveValue = async (name: string): Promise<string | undefined> =>
  (await spoke.request("GET", pathOf(name))).body.data?.value;

async function jetStream() {
  const nats = await connectAsHub(env);
  onTestFinished(() => nats.close());
  return nats.connection.jetstreamManager();
}

describe("hub replicas", () => {
  test("each reads at once what the other wrote, and both deliver", async () => {
    for (const [index, writer] of replicas.entries()) {
      const { work: stored } = await writer.apply(work("shared", `from-${index}`));
      expect((await replicas[1 - index]!.get(stored)).generation).toBe(stored.generation);
      await writer.wait(stored, applied);
      expect(await liveValue("shared")).toBe(`from-${index}`);
    }
  });

  test("concurrent applies to one work each get a generation, and the last one is on the cluster", async () => {
    const results = await Promise.all(
      Array.from({ length: 10 }, (_, i) => replicas[i % 2]!.apply(work("busy", `${i}`))),
    );
    const generations = results.map((result) => result.work.generation);
    expect(generations.toSorted((a, b) => a - b)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    const history = await client.history({ cluster, name: "busy" });
    for (const { work } of results) expect(history[work.generation - 1]!.digest).toBe(work.digest);
    await eventually(async () => expect(await liveValue("busy")).toBe(`${generations.indexOf(10)}`));
  });

  test("of applies that expect the same generation, one wins", async () => {
    const attempt = (i: number) =>
      replicas[i % 2]!.apply(work("contested", `${i}`), { expectedGeneration: 0 }).then(
        () => "OK",
        ({ code }) => code,
      );
    const outcomes = await Promise.all([0, 1, 2, 3, 4, 5].map(attempt));
    expect(outcomes.sort()).toEqual([...Array(5).fill("Aborted"), "OK"]);
  });

  /** Applies one generation after another while each server in turn stops. None may fail, be lost or count twice. */
  async function applyThroughRestarts(
    name: string,
    servers: string[],
    signal: NodeJS.Signals,
  ): Promise<void> {
    const over = new AbortController();
    onTestFinished(() => over.abort());
    let [generation, watched, applying] = [0, 0, true];
    void (async () => {
      for await (const event of client.watch({ name }, { signal: over.signal })) {
        if (event.type === "changed") watched = event.value.generation;
      }
    })().catch(() => undefined);
    const applies = (async () => {
      for (; applying && !over.signal.aborted; await delay(50)) {
        const { work: stored } = await client.apply(work(name, `${generation + 1}`), { timeoutMs: 90_000 });
        expect(stored.generation).toBe(++generation);
      }
    })();
    applies.catch(() => undefined);
    const progress = (from = generation) => Promise.race([applies, eventually(() => watched > from + 2)]);

    for (const server of servers) {
      await progress();
      await env.hold(server, signal);
      await progress().finally(() => env.release(server));
      await env.ready(server);
    }
    applying = false;
    await applies;
    await eventually(async () =>
      expect([await liveValue(name), watched]).toEqual([`${generation}`, generation]),
    );
  }

  test("a stream with too few copies gets more, and never fewer", async () => {
    const manager = await jetStream();
    const copies = async (num_replicas: number) =>
      (await ensureStream(manager, { name: "copies", num_replicas })).config.num_replicas;
    expect([await copies(1), await copies(3), await copies(1)]).toEqual([1, 3, 3]);
  });

  test("a rolling restart drops no apply and no watch", () =>
    applyThroughRestarts("rolling", hubs, "SIGTERM"));

  test("the crash of the NATS node that leads the store loses nothing", async () => {
    const { cluster: nodes } = await (await jetStream()).streams.info(recordStream);
    await applyThroughRestarts("quorum", [nodes!.leader!], "SIGKILL");
  });
});

describe("agent pods", () => {
  async function lease(): Promise<any> {
    const path = "/apis/coordination.k8s.io/v1/namespaces/spokework-system/leases/spokework-agent";
    return (await spoke.request("GET", path)).body.spec;
  }

  function successor(old: string): Promise<any> {
    return eventually(async () => {
      const now = await lease();
      return pods.includes(now.holderIdentity) && now.holderIdentity !== old && now;
    });
  }

  const leads = (pod: string): Promise<number> =>
    metric({ http: podUrls.get(pod)! }, "spokework_agent_leader");

  test("one leads, and doctor finds every link sound", async () => {
    const { holderIdentity } = await eventually(() => successor(""));
    await eventually(async () =>
      expect(await Promise.all(pods.map(leads))).toEqual(pods.map((pod) => Number(pod === holderIdentity))),
    );
    await eventually(async () => expect(await env.cli(["doctor"])).toMatchObject({ code: 0 }));
  });

  test.each([
    ["a clean stop, without waiting for the Lease to run out", "SIGTERM"],
    ["a crash, once the Lease has run out", "SIGKILL"],
  ] as const)("a standby takes over after %s", async (_how, signal) => {
    const { holderIdentity: old } = await lease();
    await env.hold(old, signal);
    const left = await lease();
    expect(left.holderIdentity === old).toBe(signal === "SIGKILL");
    if (signal === "SIGKILL") expect(left.leaseDurationSeconds).toBeLessThan(15);
    await spoke.request("DELETE", pathOf("first"));
    await successor(old);
    await eventually(async () => expect(await liveValue("first")).toBe("1"));
    await client.apply(work("handed-over", signal), applied);
    await env.release(old);
    await env.ready(old);
  });

  test("a leader that wakes from a freeze does not act on what it knew", async () => {
    await client.apply(work("frozen", "old", ["kept", "dropped"]), applied);
    const { holderIdentity: old } = await lease();
    await env.kill(old, "SIGSTOP");
    onTestFinished(() => env.kill(old, "SIGCONT"));
    // The news of this waits in the frozen leader's watch, as drift to repair.
    await spoke.request("DELETE", pathOf("dropped"));
    await client.apply(work("frozen", "new", ["kept"]), applied);
    await eventually(async () => expect(await liveValue("dropped")).toBeUndefined());
    const before = (await spoke.request("GET", pathOf("kept"))).body;

    await env.kill(old, "SIGCONT");
    await eventually(async () => expect(await leads(old)).toBe(0));
    await delay(2000);
    expect(await liveValue("dropped")).toBeUndefined();
    expect((await spoke.request("GET", pathOf("kept"))).body).toEqual(before);
    expect((await lease()).holderIdentity).not.toBe(old);
    await client.apply(work("frozen", "newer", ["kept"]), applied);
  });
});

describe("backup and restore", () => {
  const file = (name: string): string => join(env.dir, name);
  const restore = (name: string, keys = env.keysDir) =>
    env.cli([
      "restore",
      file(name),
      "--keys",
      keys,
      "--nats-url",
      env.nats.urls.join(","),
      "--nats-replicas",
      "3",
    ]);
  const reason = async (name: string) =>
    findCondition((await client.get({ cluster, name })).status?.conditions, "Applied")?.reason;

  async function contents(): Promise<unknown[]> {
    const all = [];
    for (const name of ["first", "busy", "kept-secret"]) {
      const { uid, generation, spec } = await client.get(
        { cluster, name },
        { withSpec: true, showSecrets: true },
      );
      all.push({ uid, generation, spec, history: await client.history({ cluster, name }) });
    }
    return all;
  }

  test("a restored backup serves the same works and history, and the agent neither rejoins nor goes back", async () => {
    const manifest = secret("s", { stringData: { k: "planted" } });
    await client.apply({ cluster, name: "kept-secret", manifests: [manifest] }, applied);
    await client.apply(work("moved-on", "backed-up"), applied);
    const before = await contents();
    const made = await env.cli(["credential", "create", "leaver", "--out", file("leaver.yaml")]);
    expect(await env.cli(["backup", file("backup")])).toMatchObject({ code: 0 });
    expect(statSync(file("backup")).mode & 0o777).toBe(0o600);
    await env.cli(["credential", "revoke", /[\da-f]{16}/.exec(made.stderr)![0]]);
    await client.apply(work("moved-on", "later"), applied);
    await client.apply(work("unknown", "later"), applied);
    expect(await restore("backup")).toMatchObject({ code: 1, stderr: expect.stringContaining("not empty") });

    await Promise.all(env.nats.names.map((name) => env.hold(name, "SIGKILL")));
    for (const name of env.nats.names) rmSync(file(name), { recursive: true });
    for (const name of env.nats.names) await env.release(name);
    await eventually(async () => expect(await reason("first")).toBe("Unclaimed"), 120_000);

    writeFileSync(file("cut"), readFileSync(file("backup")).subarray(0, -1));
    await initKeys(file("other-keys"));
    expect(await restore("cut")).toMatchObject({ code: 2, stderr: expect.stringContaining("cut short") });
    expect(await restore("backup", file("other-keys"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("another CA"),
    });
    expect(await reason("first")).toBe("Unclaimed");

    expect(await restore("backup")).toMatchObject({ code: 0 });
    await eventually(async () => expect(await contents()).toEqual(before));
    await eventually(async () =>
      expect([await reason("moved-on"), await reason("unknown")]).toEqual(["HubBehind", "Unclaimed"]),
    );
    expect(await Promise.all(["first", "moved-on", "unknown"].map(liveValue))).toEqual([
      "1",
      "later",
      "later",
    ]);
    await client.apply(work("moved-on", "restored"), applied);
    expect((await env.cli(["get", "works", "--config", file("leaver.yaml")])).stderr).toContain("is revoked");
    const { items } = JSON.parse((await env.cli(["audit", "--limit", "10000", "-o", "json"])).stdout);
    expect(items.filter(({ action }: any) => action === "Join")).toHaveLength(1);
  }, 300_000);

  test("nothing in a backup shows as Ready or Paused until the agent has reported again", async () => {
    const held = { cluster, name: "held" };
    await client.apply(work("held", "1"), applied);
    await client.pause(held, applied);
    expect(await env.cli(["backup", file("paused")])).toMatchObject({ code: 0 });
    await client.resume(held, applied);
    const shown = async () => {
      const { status } = await client.get(held);
      return ["Ready", "Paused"].map((type) => findCondition(status?.conditions, type)?.status);
    };

    await Promise.all([...pods, ...env.nats.names].map((name) => env.hold(name, "SIGKILL")));
    for (const name of env.nats.names) rmSync(file(name), { recursive: true });
    for (const name of env.nats.names) await env.release(name);
    await eventually(async () => expect(await restore("paused")).toMatchObject({ code: 0 }), 120_000);
    expect(await eventually(shown)).toEqual(["Unknown", "Unknown"]);

    for (const name of pods) await env.release(name);
    await eventually(async () => expect(await shown()).toEqual(["True", "False"]));
  }, 300_000);
});
