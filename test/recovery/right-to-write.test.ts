import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { createLease } from "../../agent/election/lease.js";
import { createGate } from "../../agent/execute/gate.js";
import { createKubeClient, type KubeRequest } from "../../agent/kube/client.js";
import { noAnswer } from "../../agent/kube/response.js";
import { startControlPlane } from "../../cli/local/control-plane.js";
import { createLogger } from "../../shared/process/log.js";
import { startLink } from "../faults/link.js";
import { type TestCluster, testCluster } from "../support/control-plane.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { configMap } from "../support/objects.js";

const path = "/api/v1/namespaces/default/configmaps";
let env: TestEnvironment<never>;
let cluster: TestCluster;

beforeAll(async () => {
  env = await startEnvironment({ clusters: [] });
  cluster = testCluster(
    await startControlPlane(env.site, "edge", { controllerManager: false, disposable: true }),
  );
});
afterAll(() => env?.stop());

async function connectThroughLink() {
  const link = await startLink([cluster.port]);
  const access = {
    server: `https://127.0.0.1:${link.port}`,
    tls: { ca: cluster.ca },
    headers: { authorization: `Bearer ${cluster.token}` },
    lastsMs: 3_600_000,
  };
  const client = await createKubeClient(async () => access, "test");
  onTestFinished(client.close);
  onTestFinished(link.stop);
  return { link, client };
}

test.each([
  ["arrives late while the Lease is held", "held", false, 201, 200],
  ["is called off when the Lease expires", "expired", true, noAnswer.unanswered, 404],
])("a write that is stuck on its way %s", async (_how, name, expires, answer, found) => {
  const { link, client } = await connectThroughLink();
  let expired = false;
  const gate = createGate(
    client,
    () => !expired,
    () => expired,
  );
  const slow = vi.fn();
  const send = gate.sender(undefined, () => true, slow);
  // Opens the connection that the write then takes.
  await client.send({ method: "GET", path });

  link.set("no-up");
  const sent = send({ method: "POST", path, body: configMap(name) });
  await eventually(() => expect(slow).toHaveBeenCalled());
  expired = expires;
  await delay(500);
  link.set("whole");
  expect((await sent).code).toBe(answer);
  await delay(500);
  expect((await cluster.request("GET", `${path}/${name}`)).status).toBe(found);
});

test("after an outage, a leader that cannot renew gives any other leader time before it writes on a read", async () => {
  const { link, client } = await connectThroughLink();
  const realNow = performance.now.bind(performance);
  let skippedMs = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => realNow() + skippedMs);
  let refused = false;
  let reads = 0;
  async function send(request: KubeRequest) {
    // An API server that has just started forbids requests in the same way, until it has read its roles.
    const headers = refused && request.method === "PUT" ? { "impersonate-user": "nobody" } : undefined;
    const response = await client.send({ ...request, headers });
    if (request.method === "GET" && response.code === 200) reads++;
    return response;
  }
  const lease = createLease({ ...client, send }, "default", "pod", createLogger("agent", "silent"));
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    clock.mockRestore();
  });
  await lease.acquire(stop.signal, { begin() {}, state: () => "reached" });
  void lease.hold(stop.signal);

  link.set("cut");
  await eventually(() => !lease.writable());
  [skippedMs, refused, reads] = [60_000, true, 0];
  link.set("whole");
  await eventually(() => reads >= 4);
  expect(lease.writable()).toBe(false);
  skippedMs += 10_000;
  await eventually(lease.writable);
});
