import { X509Certificate } from "node:crypto";
import type { Socket } from "node:net";
import { createServer, type DetailedPeerCertificate, type TLSSocket } from "node:tls";
import { promisify } from "node:util";
import { ServerCredentials } from "@grpc/grpc-js";
import { waitAtMost } from "../../../shared/base/backoff.js";
import { hubServerName } from "../../../shared/grpc/connect.js";
import { generateKey } from "../../../shared/identity/key-pair.js";
import type { AcceptQueue } from "../../../shared/net/accept-queue.js";
import { parseAddress } from "../../../shared/net/address.js";
import { listenOn } from "../../../shared/net/listen.js";
import type { Audit } from "../../audit/audit-log.js";
import { issueServerCertificate } from "../../identity/authority.js";
import { earlierAuthority } from "../../identity/earlier-certificates.js";
import { issuerOf, previousKeys, trustedAuthorities } from "../../identity/keyring.js";
import type { Service } from "../../model/call-context.js";
import type { HubOptions } from "../../model/options.js";
import { Refusal } from "../../model/refusal.js";
import { limitAnonymous } from "./anonymous-limit.js";
import { withAudit } from "./audited-calls.js";
import { callerOf, expiredCertificate, noCertificate } from "./caller.js";
import { createGate, type GateDeps } from "./gate.js";
import { anonymousServer, authenticatedServer } from "./grpc-servers.js";
import { healthService } from "./health.js";
import { withKeyedDigests } from "./keyed-replies.js";
import { withTeamRecheck } from "./team-scope.js";

export interface ServerDeps extends GateDeps {
  options: HubOptions;
  audit: Audit;
  services: readonly Service[];
  acceptQueue: AcceptQueue;
  ready(): boolean;
}

export interface HubServer {
  address: string;
  /** Takes no more calls, ends the streams, and lets the other calls finish. */
  stop(): Promise<void>;
}

const drainMs = 10_000;

const untrusted = new Refusal("untrusted_certificate", "the client certificate is not from this hub's CA");

/** Serves gRPC on one TLS port, and routes each connection to the authenticated or the anonymous server. */
export async function startServer(deps: ServerDeps): Promise<HubServer> {
  const { options, keys, audit } = deps;
  const { digests } = deps.state.store;
  const api = deps.services.map((each) => withTeamRecheck(withAudit(withKeyedDigests(each, digests), audit)));
  const services = [...api, healthService(api, deps.ready)];
  const gate = createGate(deps);
  const anonymous = limitAnonymous(() => deps.metrics.refusals.inc({ reason: "connection_limit" }));
  const refusals = new Map<string, Refusal>();
  const servers = [
    authenticatedServer(services, gate),
    anonymousServer(services, gate, (peer) => refusals.get(peer) ?? noCertificate),
  ];
  // Insecure credentials, because the sockets that these servers get are already TLS.
  const [authenticated, unauthenticated] = servers.map((server) =>
    server.createConnectionInjector(ServerCredentials.createInsecure()),
  );

  function refusalOf(socket: TLSSocket): Refusal | undefined {
    const certificate = socket.getPeerCertificate() as DetailedPeerCertificate;
    // grpc-js asks for it at every call, which costs a parse, and in TLS 1.3 it cannot change.
    socket.getPeerCertificate = () => certificate;
    if (!certificate?.raw) return noCertificate;
    if (!socket.authorized) {
      if (String(socket.authorizationError) === "CERT_HAS_EXPIRED") return expiredCertificate;
      const issuer = keys.rotation > 0 ? issuerOf(keys, new X509Certificate(certificate.raw)) : undefined;
      return issuer && !issuer.caKey ? earlierAuthority : untrusted;
    }
    const caller = callerOf(certificate);
    return caller.kind === "anonymous" ? untrusted : gate.finalFaultOf(caller);
  }

  function route(socket: TLSSocket): void {
    socket.on("error", () => socket.destroy());
    const refusal = refusalOf(socket);
    if (refusal) {
      const peer = `${socket.remoteAddress}:${socket.remotePort}`;
      refusals.set(peer, refusal);
      socket.once("close", () => refusals.delete(peer));
    } else anonymous.release(socket);
    (refusal ? unauthenticated : authenticated)?.injectConnection(socket);
  }

  const key = generateKey();
  const named = [options.listen, options.advertise ?? options.listen].map((each) => parseAddress(each).host);
  const chain = await issueServerCertificate(
    keys,
    "Spokework hub",
    [hubServerName, ...named.filter(Boolean)],
    key,
  );
  // Until a rotation is finished, `login` also finds the previous CA by its fingerprint.
  const cert = chain + (previousKeys(keys)?.ca ?? "");
  const ca = trustedAuthorities(keys);
  const tls = { ca, cert, key, requestCert: true, rejectUnauthorized: false, ALPNProtocols: ["h2"] };
  const listener = createServer(
    { ...tls, minVersion: "TLSv1.3", handshakeTimeout: 30_000, noDelay: true },
    route,
  );
  const sockets = new Set<Socket>();
  listener.on("connection", (socket: Socket) => {
    sockets.add(socket.once("close", () => sockets.delete(socket)));
    anonymous.add(socket);
    deps.acceptQueue.accepted();
  });
  listener.on("tlsClientError", (_error, socket) => socket.destroy());

  return {
    address: await listenOn(listener, options.listen),
    async stop() {
      listener.close();
      // A handshake that finished now would open a connection that the servers no longer close.
      listener.off("secureConnection", route).on("secureConnection", (socket) => socket.destroy());
      const finished = Promise.all(servers.map((server) => promisify(server.tryShutdown).call(server)));
      gate.drain();
      await waitAtMost(drainMs, finished);
      for (const server of servers) server.forceShutdown();
      for (const socket of sockets) socket.destroy();
    },
  };
}
