import type { RequestListener } from "node:http";
import { Code, ConnectError, type Interceptor, type ServiceImpl } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { ViewService } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { newLinkAdvice } from "./link-requests.js";
import type { Session } from "./session.js";

export type ViewMethods = Omit<ServiceImpl<typeof ViewService>, "openSession">;

export const apiPrefix = "/api";

const maxRequestBytes = 64 * 1024;

function unauthenticated(cause: string): ConnectError {
  return new ConnectError(`${cause} ${newLinkAdvice}`, Code.Unauthenticated);
}

/** Serves the Connect protocol. Every call but OpenSession needs the session's token. */
export function apiHandler(session: Session, methods: ViewMethods): RequestListener {
  const requireToken: Interceptor = (next) => async (request) => {
    const open = request.method === ViewService.method.openSession;
    if (open || session.accepts(request.header.get("authorization"))) return next(request);
    throw unauthenticated("This browser has not opened a link of this run of the view.");
  };

  function openSession({ secret }: { secret: string }): { token: string } {
    const token = session.redeem(secret);
    if (token) return { token };
    throw unauthenticated("This link has been used or replaced. Each link works once.");
  }

  return connectNodeAdapter({
    routes: (router) => router.service(ViewService, { ...methods, openSession }),
    requestPathPrefix: apiPrefix,
    interceptors: [requireToken],
    grpc: false,
    grpcWeb: false,
    readMaxBytes: maxRequestBytes,
    // On loopback, compressing costs more time than it saves.
    acceptCompression: [],
  });
}
