import { createRemoteJWKSet, customFetch, type JWTVerifyGetKey } from "jose";
import type { Issuer } from "../../proto/gen/spokework/v1/login_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { discoverProvider, providerFault } from "../../shared/identity/provider.js";
import { boundedFetch } from "../../shared/net/fetch.js";

/** Anyone can send a token with an unknown key, which must not turn into a flood at the issuer. */
const cooldownMs = 2000;

async function keysUrlOf(issuer: Issuer): Promise<string> {
  if (issuer.jwksUrl) return issuer.jwksUrl;
  const provider = await discoverProvider({ ...issuer, clientId: issuer.audiences[0] ?? "" });
  const url = provider.serverMetadata().jwks_uri ?? "";
  // The hub dials only what its configuration names.
  if (URL.canParse(url) && new URL(url).origin === new URL(issuer.url).origin) return url;
  throw new Error(`they are on another origin, at ${quote(url)}: if that is right, name it in jwksUrl`);
}

async function fetchKeys(issuer: Issuer): Promise<Response> {
  const response = await boundedFetch({ ca: issuer.ca })(await keysUrlOf(issuer));
  if (response.status !== 200) throw new Error(`it answers with HTTP ${response.status}`);
  const body = (await response.json().catch(() => undefined)) as { keys?: unknown } | undefined;
  if (!Array.isArray(body?.keys)) throw new Error("its answer is not a JSON Web Key Set");
  return Response.json(body);
}

/**
 * An issuer's signing keys. They are fetched at the first sign-in, so a hub starts while its issuer is down; and
 * again after ten minutes, or for a token with an unknown key.
 */
export function issuerKeys(issuer: Issuer): JWTVerifyGetKey {
  let failure: { error: SpokeworkError; at: number } | undefined;

  async function fetchUnlessJustFailed(): Promise<Response> {
    if (failure && performance.now() - failure.at < cooldownMs) throw failure.error;
    return fetchKeys(issuer).catch((cause: unknown) => {
      const message = `the hub cannot get the keys of the issuer ${issuer.name}: ${providerFault(cause)}`;
      failure = { error: new SpokeworkError("Unavailable", message), at: performance.now() };
      throw failure.error;
    });
  }

  return createRemoteJWKSet(new URL(issuer.url), {
    cooldownDuration: cooldownMs,
    [customFetch]: fetchUnlessJustFailed,
  });
}
