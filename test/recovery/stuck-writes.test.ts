import { setTimeout as delay } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { createGate } from "../../agent/execute/gate.js";
import { createKubeClient } from "../../agent/kube/client.js";
import { noAnswer } from "../../agent/kube/response.js";
import { startControlPlane } from "../../cli/local/control-plane.js";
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

test.each([
  ["arrives late while the Lease is held", "held", false, 201, 200],
  ["is called off when the Lease expires", "expired", true, noAnswer.unanswered, 404],
])("a write that is stuck on its way %s", async (_how, name, expires, answer, found) => {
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
