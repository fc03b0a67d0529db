import type { Http2Server } from "node:http2";
import {
  Metadata,
  Server,
  type ServerDuplexStream,
  ServerInterceptingCall,
  type ServerInterceptor,
  type ServerOptions,
} from "@grpc/grpc-js";
import { grpcCodes } from "../../../shared/grpc/codes.js";
import { flowControlBytes } from "../../../shared/grpc/connect.js";
import { methodDefinition } from "../../../shared/grpc/method.js";
import { serve } from "../../../shared/grpc/serve.js";
import { limits } from "../../../shared/work/limits.js";
import type { Service } from "../../model/call-context.js";
import { Refusal } from "../../model/refusal.js";
import { accessRule } from "./access-rules.js";
import type { HubGate } from "./gate.js";
import { reflectionPaths, serveReflection } from "./reflection.js";

// grpc-js reads a whole request before any handler runs, under one limit for each server.
// So callers without a good certificate get a server of their own.

const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

const unreadable = new Refusal("unreadable_request", "the request was too large, or was abandoned");

/** Counts the requests that grpc-js rejects by itself, such as oversized ones, which reach no handler. */
function countUnreadable(gate: HubGate): ServerInterceptor {
  return (method, call) => {
    let read = method.requestStream;
    return new ServerInterceptingCall(call, {
      start: (next) =>
        next({
          onReceiveMessage(message, pass) {
            read = true;
            pass(message);
          },
          onCancel() {
            if (!read) gate.count(nameOf(method.path), unreadable);
          },
        }),
    });
  };
}

function createServer(gate: HubGate, options: ServerOptions): Server {
  return new Server({
    "grpc.enable_channelz": 0,
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 20_000,
    interceptors: [countUnreadable(gate)],
    ...options,
  });
}

/** grpc-js has this option for clients only, so it is set on the HTTP/2 server underneath. */
function widenFlowControl(server: Server): void {
  const internals = server as unknown as { createHttp2Server(credentials: unknown): Http2Server };
  const create = internals.createHttp2Server.bind(server);
  internals.createHttp2Server = (credentials) =>
    create(credentials).on("session", (session) => {
      session.settings({ initialWindowSize: flowControlBytes });
      session.setLocalWindowSize(flowControlBytes);
    });
}

/** For connections with a good certificate. */
export function authenticatedServer(services: readonly Service[], gate: HubGate): Server {
  const server = createServer(gate, { "grpc.max_receive_message_length": limits.messageBytes });
  widenFlowControl(server);
  for (const { descriptor, handlers } of services) serve(server, descriptor, handlers, gate);
  serveReflection(
    server,
    services.map(({ descriptor }) => descriptor),
  );
  return server;
}

/** For all others: small requests to join, renew, sign in or check health. The rest is refused unread. */
export function anonymousServer(
  services: readonly Service[],
  gate: HubGate,
  why: (peer: string) => Refusal,
): Server {
  const server = createServer(gate, {
    "grpc.max_receive_message_length": 16 * 1024,
    "grpc.max_concurrent_streams": 8,
    "grpc.max_connection_age_ms": 30_000,
    "grpc.max_connection_age_grace_ms": 10_000,
  });
  const closed = [...reflectionPaths];
  for (const { descriptor, handlers } of services) {
    const open = descriptor.methods.every((method) => accessRule(method).role === "anyone");
    if (open) serve(server, descriptor, handlers, gate);
    else closed.push(...descriptor.methods.map((method) => methodDefinition(method).path));
  }
  for (const path of closed) {
    const refuse = (call: ServerDuplexStream<Buffer, Buffer>): void => {
      const refusal = why(call.getPeer());
      gate.count(nameOf(path), refusal);
      call.emit("error", {
        code: grpcCodes[refusal.code],
        details: refusal.message,
        metadata: new Metadata(),
      });
    };
    // As a bidirectional stream, the handler runs on the headers alone.
    const unchanged = (bytes: Buffer): Buffer => bytes;
    server.register(path, refuse, unchanged, unchanged, "bidi");
  }
  return server;
}
