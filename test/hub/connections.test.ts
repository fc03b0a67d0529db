import { once } from "node:events";
import type { Socket } from "node:net";
import { rootCertificates } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { WorkService } from "../../proto/gen/spokework/v1/work_pb.js";
import { connect, SilentHubError } from "../../shared/grpc/connect.js";
import { watchAcceptQueue } from "../../shared/net/accept-queue.js";
import { eventually } from "../support/eventually.js";
import { dialLoopback, startTcpServer } from "../support/tcp.js";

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
