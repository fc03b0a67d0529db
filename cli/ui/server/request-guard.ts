import type { IncomingMessage } from "node:http";

/** Every response has these, refusals too. */
export const securityHeaders: Record<string, string> = {
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self'",
    "frame-ancestors 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

/** Names that no DNS server can point here. Any port is accepted, as an SSH tunnel may listen on another one. */
const loopbackHost = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

type Request = Pick<IncomingMessage, "method" | "headers">;

/** A link on another site, such as in a chat, may open the view in a tab. That site cannot see into the tab. */
function opensTab({ method, headers }: Request): boolean {
  return (
    method === "GET" && headers["sec-fetch-mode"] === "navigate" && headers["sec-fetch-dest"] === "document"
  );
}

/** Why a request is refused before it is read, if it is. */
export function refusalOf(request: Request): string | undefined {
  const { host = "", origin, "sec-fetch-site": site } = request.headers;
  if (!loopbackHost.test(host)) return "The view answers only at 127.0.0.1, localhost and [::1].";
  const otherOrigin = origin !== undefined && origin !== `http://${host}`;
  const otherSite = site !== undefined && site !== "same-origin" && !opensTab(request);
  return otherOrigin || otherSite ? "The view answers only its own page." : undefined;
}
