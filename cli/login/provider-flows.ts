import { on } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { finished } from "node:stream/promises";
import * as oidc from "openid-client";
import type { LoginProvider } from "../../proto/gen/spokework/v1/login_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { discoverProvider, providerFault } from "../../shared/identity/provider.js";
import { listenOn } from "../../shared/net/listen.js";
import { secureUrl } from "../../shared/net/secure-url.js";
import { printNote } from "../output/print.js";
import { openBrowser } from "./open-browser.js";

export interface FlowFlags {
  device?: boolean;
  open: boolean;
}

const waitMinutes = 10;

/** Waits for the browser to come back. Any page can call a loopback port, so a request without the state is ignored. */
async function redirectTo(
  server: Server,
  redirectUri: string,
  state: string,
  signal: AbortSignal,
): Promise<URL> {
  for await (const event of on(server, "request", { signal })) {
    const [{ url = "" }, response] = event as [IncomingMessage, ServerResponse];
    const query = new URLSearchParams(/^\/callback\?(.*)/.exec(url)?.[1]);
    const isOurs = query.get("state") === state;
    response.writeHead(isOurs ? 200 : 404, { "content-type": "text/plain", "cache-control": "no-store" });
    response.end(isOurs ? "Close this page, and see the result in your terminal.\n" : "Not found.\n");
    if (!isOurs) continue;
    await finished(response).catch(() => undefined);
    return new URL(`${redirectUri}?${query}`);
  }
  throw signal.reason;
}

/** The authorization code flow, with PKCE and a redirect to loopback. */
async function byBrowser(
  config: oidc.Configuration,
  { scopes, redirectPort }: LoginProvider,
  open: boolean,
  signal: AbortSignal,
): Promise<oidc.TokenEndpointResponse> {
  const server = createServer();
  const redirectUri = `http://${await listenOn(server, `127.0.0.1:${redirectPort}`)}/callback`;
  try {
    const [verifier, state, nonce] = [oidc.randomPKCECodeVerifier(), oidc.randomState(), oidc.randomNonce()];
    const page = oidc.buildAuthorizationUrl(config, {
      redirect_uri: redirectUri,
      scope: scopes.join(" "),
      code_challenge: await oidc.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      state,
      nonce,
    });
    printNote(`Sign in with a browser on this machine, or else run this again with --device: ${page}`);
    if (open) openBrowser(page);
    return await oidc.authorizationCodeGrant(config, await redirectTo(server, redirectUri, state, signal), {
      pkceCodeVerifier: verifier,
      expectedState: state,
      expectedNonce: nonce,
    });
  } finally {
    server.close().closeAllConnections();
  }
}

async function byDeviceCode(
  config: oidc.Configuration,
  { scopes }: LoginProvider,
  signal: AbortSignal,
): Promise<oidc.TokenEndpointResponse> {
  if (!config.serverMetadata().device_authorization_endpoint)
    throw new Error("it offers no device codes, so sign in without --device");
  const device = await oidc.initiateDeviceAuthorization(config, { scope: scopes.join(" ") });
  printNote(`On any device, open ${device.verification_uri} and enter the code ${device.user_code}`);
  return oidc.pollDeviceAuthorizationGrant(config, device, undefined, { signal });
}

/** Has the user sign in at the provider, and gives the ID token. No token is kept. */
export async function idTokenFrom(provider: LoginProvider, { device, open }: FlowFlags): Promise<string> {
  const signal = AbortSignal.timeout(waitMinutes * 60_000);
  try {
    secureUrl(provider.url);
    const config = await discoverProvider(provider);
    const tokens = await (device
      ? byDeviceCode(config, provider, signal)
      : byBrowser(config, provider, open, signal));
    if (!tokens.id_token) throw new Error("it sent no ID token");
    return tokens.id_token;
  } catch (error) {
    const cause = signal.aborted ? `nobody did within ${waitMinutes} minutes` : providerFault(error);
    throw new SpokeworkError("Unauthenticated", `cannot sign in at ${provider.url}: ${cause}`);
  }
}
