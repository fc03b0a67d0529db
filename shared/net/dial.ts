import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { type ConnectionOptions, connect as connectTls, type TLSSocket } from "node:tls";
import type { Address } from "./address.js";
import { openTunnel, proxyFor } from "./proxy.js";

/** A TCP connection, through the proxy that the environment names for the target. The signal closes it. */
export async function dialTcp(target: Address, signal: AbortSignal): Promise<Socket> {
  signal.throwIfAborted();
  const proxy = proxyFor(target);
  const socket = proxy ? await openTunnel(proxy, target, signal) : connect(target.port, target.host);
  signal.addEventListener("abort", () => socket.destroy(), { once: true });
  // Whoever reads the socket sees its errors. One that comes in between must not end the process.
  socket.on("error", () => undefined);
  if (!proxy) await once(socket, "connect", { signal });
  return socket;
}

/** As `dialTcp`, and resolves after the TLS handshake. */
export async function dialTls(
  target: Address,
  options: ConnectionOptions,
  signal: AbortSignal,
): Promise<TLSSocket> {
  const { host } = target;
  // SNI may not hold an IP address.
  const servername = isIP(host) ? undefined : host;
  const socket = connectTls({ ...options, host, servername, socket: await dialTcp(target, signal) });
  socket.on("error", () => undefined);
  await once(socket, "secureConnect", { signal });
  return socket;
}
