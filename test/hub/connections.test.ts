import { once } from "node:events";
import type { Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { rootCertificates } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { startLink } from "../../agent/link/link.js";
import { WorkService } from "../../proto/gen/spokework/v1/work_pb.js";
import { connect, SilentHubError } from "../../shared/grpc/connect.js";
import { watchAcceptQueue } from "../../shared/net/accept-queue.js";
import { createLogger } from "../../shared/process/log.js";
import { eventually } from "../support/eventually.js";
import { simulatedController } from "../support/simulated-controller.js";
import { dialLoopback, startTcpServer } from "../support/tcp.js";

function dialAsAgent(address: string, options: object): void {
  const endpoint = () => ({ address, ca: rootCertificates[0]! });
  const link = startLink({
    credentials: { endpoint, onRenewed: () => undefined } as any,
    local: simulatedController(),
    leader: "agent",
    log: createLogger("agent", "silent"),
    ...options,
  });
  onTestFinished(link.stop);
}

test("a dial that is given up in its handshake closes its socket", async () => {
  const accepted: Socket[] = [];
  const silent = await startTcpServer((client) => accepted.push(client.resume()));
  onTestFinished(silent.stop);
  const connection = connect({ address: silent.address, ca: rootCertificates[0]! }, 1000);
  for (let tries = 0; tries < 3; tries++)
    await expect(connection.stub(WorkService).listWorks({})).rejects.toBeInstanceOf(SilentHubError);
  connection.close();
  await eventually(() => expect(accepted.map(({ closed }) => closed)).toEqual([true, true, true]), 10_000);
});

test("an agent that has long had no session keeps its place in a slow hub's queue", async () => {
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, "now");
  onTestFinished(() => clock.mockRestore());
  let isUp = false;
  const queued: Socket[] = [];
  const hub = await startTcpServer((client) => (isUp ? queued.push(client.resume()) : client.destroy()));
  onTestFinished(hub.stop);
  dialAsAgent(hub.address, {
    async sleepBeforeRetry() {
      clock.mockImplementation(() => now() + 60_000);
      isUp = true;
    },
  });
  // After a failed dial, grpc-js dials once more on the closed channel. That socket is closed at once.
  await delay(3000);
  const waiting = await eventually(() => queued.find(({ closed }) => !closed) ?? false);
  await delay(16_000);
  expect(waiting.closed).toBe(false);
});

test("an agent dials again when its Lease expires, and when that is renewed", async () => {
  const dials: Socket[] = [];
  const silent = await startTcpServer((client) => dials.push(client.resume()));
  onTestFinished(silent.stop);
  let expired = false;
  dialAsAgent(silent.address, { lease: { terms: () => [], expired: () => expired } });
  for (const next of [true, false]) {
    const waiting = await eventually(() => dials.find(({ closed }) => !closed) ?? false);
    expired = next;
    // Sooner than the 15 s after which it gives up anyway.
    await eventually(() => waiting.closed, 10_000);
  }
});

test("background work waits until every queued connection is accepted", async () => {
  const queue = watchAcceptQueue(60_000);
  let accepted = 0;
  const server = await startTcpServer(() => {
    accepted++;
    queue.accepted();
  });
  onTestFinished(server.stop);
  const clients = Array.from({ length: 50 }, () => dialLoopback(server.port).on("error", () => undefined));
  await Promise.all(clients.map((client) => once(client, "connect")));
  await queue.drained();
  expect(accepted).toBe(50);
});

test("an endless stream of connections does not stop background work", async () => {
  const queue = watchAcceptQueue(50);
  let flooding = true;
  (function flood() {
    queue.accepted();
    if (flooding) setImmediate(flood);
  })();
  onTestFinished(() => {
    flooding = false;
  });
  await expect(queue.drained()).resolves.toBeUndefined();
});
