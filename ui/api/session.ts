import { createClient, type Interceptor } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { ViewService } from "../../proto/gen/spokework/ui/v1/view_pb.js";

/** Not a cookie: a browser sends those to every port of 127.0.0.1, and so to other people's programs. */
const tokenKey = "spokework-token";

const sendToken: Interceptor = (next) => (request) => {
  request.header.set("authorization", `Bearer ${localStorage.getItem(tokenKey) ?? ""}`);
  return next(request);
};

export const view = createClient(
  ViewService,
  createConnectTransport({ baseUrl: "/api", useBinaryFormat: true, interceptors: [sendToken] }),
);

/** Exchanges the link's one-time secret for a token, and takes the secret out of the address bar. */
export async function redeemLink(): Promise<void> {
  const secret = new URLSearchParams(location.hash.slice(1)).get("secret");
  if (secret === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  // After a used link, an earlier token may still hold. If it does not, the screen says so.
  const session = await view.openSession({ secret }).catch(() => undefined);
  if (session) localStorage.setItem(tokenKey, session.token);
}
