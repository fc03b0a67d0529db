import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { connect as connectTls, createSecureContext, TLSSocket } from "node:tls";
import { loopback } from "../../cli/local/ports.js";
import { listen } from "../support/tcp.js";

/** Stands between the agents and one NATS node, under the node's own certificate, and sees whole messages. */
export interface NatsProxy {
  port: number;
  /** Decides whether, when and how often a message is delivered. */
  intercept?: (deliver: () => void) => void;
  stop(): void;
}

/** Cuts a server's stream into protocol lines, each MSG together with its payload. */
function splitter(take: (unit: Buffer, isMessage: boolean) => void): (data: Buffer) => void {
  let rest = Buffer.alloc(0);
  return (data) => {
    rest = Buffer.concat([rest, data]);
    for (let end = rest.indexOf("\r\n"); end >= 0; end = rest.indexOf("\r\n")) {
      const size = /^H?MSG .* (\d+)$/.exec(rest.toString("latin1", 0, end))?.[1];
      const length = end + 2 + (size ? Number(size) + 2 : 0);
      if (rest.length < length) return;
      take(rest.subarray(0, length), size !== undefined);
      rest = rest.subarray(length);
    }
  };
}

export async function startNatsProxy(keysDir: string, port: number): Promise<NatsProxy> {
  async function serve(client: Socket): Promise<void> {
    // For each connection, because a rotation replaces them.
    const [ca, cert, key] = ["ca.crt", "nats.crt", "nats.key"].map((file) =>
      readFileSync(join(keysDir, file)),
    );
    const secureContext = createSecureContext({ cert, key });
    const upstream = connect({ host: loopback, port, noDelay: true });
    const sockets = [client, upstream];
    const close = (): void => {
      for (const socket of sockets) socket.destroy();
    };
    for (const socket of sockets) socket.on("error", close).on("close", close);
    // NATS greets in the clear, and TLS starts after that.
    client.write((await once(upstream, "data"))[0]);
    const near = new TLSSocket(client, { isServer: true, secureContext });
    const far = connectTls({ socket: upstream, host: loopback, ca });
    for (const socket of [near, far]) sockets.push(socket.on("error", close).on("close", close));
    near.pipe(far);
    far.on(
      "data",
      splitter((unit, isMessage) => {
        const deliver = (): void => void near.write(unit);
        if (isMessage && proxy.intercept) proxy.intercept(deliver);
        else deliver();
      }),
    );
  }

  const server = createServer({ noDelay: true }, (client) => serve(client).catch(() => client.destroy()));
  const proxy: NatsProxy = { port: await listen(server), stop: () => void server.close() };
  return proxy;
}
