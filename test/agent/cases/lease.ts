import { expect, test } from "vitest";
import { createLease } from "../../../agent/election/lease.js";
import { createKubeClient } from "../../../agent/kube/client.js";
import { createLogger } from "../../../shared/process/log.js";
import type { TestEnvironment } from "../../support/environment.js";
import { eventually } from "../../support/eventually.js";
import { scenario } from "../../support/scenario.js";
import { startTcpServer } from "../../support/tcp.js";
import { startProxy } from "../../support/tcp-proxy.js";

export function leaseCases(env: () => TestEnvironment<"a">) {
  test("after losing the API server, a leader looks for a restore before it writes again", async ({
    onTestFinished,
  }) => {
    const s = await scenario(env());
    const { port, ca, token } = env().clusters.a;
    const [proxy, down] = await Promise.all([startProxy(port), startTcpServer((socket) => socket.destroy())]);
    const headers = { authorization: `Bearer ${token}` };
    const access = { server: `https://${proxy.address}`, tls: { ca }, headers, lastsMs: 3_600_000 };
    const client = await createKubeClient(async () => access, "test");
    const over = new AbortController();
    onTestFinished(() => {
      over.abort();
      client.close();
      proxy.stop();
      down.stop();
    });
    const lease = createLease(client, s.namespace, "leader", createLogger("test", "silent"));
    const seen: string[] = [];
    lease.onResuming(async () => void seen.push(`looked, writable: ${lease.writable()}`));
    lease.onChange(() => seen.push(`changed, writable: ${lease.writable()}`));
    await lease.acquire(over.signal, { begin() {}, state: () => "unchecked" });
    await eventually(() => lease.confirm());

    proxy.target = Number(down.address.split(":")[1]);
    proxy.cut();
    expect(await lease.confirm()).toBe(false);
    expect(lease.writable()).toBe(false);

    seen.length = 0;
    proxy.target = port;
    await eventually(() => lease.confirm());
    expect(seen).toEqual(["looked, writable: false", "changed, writable: true"]);
  });
}
