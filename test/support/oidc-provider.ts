import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, type JWTPayload, SignJWT } from "jose";
import Provider from "oidc-provider";
import { listenOn } from "../../shared/net/listen.js";

export const clientId = "spokework";

/** A real OpenID Connect provider on loopback, which takes any password. */
export interface TestProvider {
  url: string;
  /** The paths that it was asked for. */
  requests: string[];
  /** A token under the provider's key, as a CI service makes one for a job. The claims replace the defaults. */
  sign(claims: JWTPayload): Promise<string>;
  stop(): void;
}

export async function startProvider(accounts: Record<string, object> = {}): Promise<TestProvider> {
  const server = createServer();
  const url = `http://${await listenOn(server, "127.0.0.1:0")}`;
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const kid = "first";
  const provider = new Provider(url, {
    jwks: { keys: [{ ...(await exportJWK(privateKey)), kid }] },
    clients: [
      {
        client_id: clientId,
        application_type: "native",
        token_endpoint_auth_method: "none",
        redirect_uris: ["http://127.0.0.1/callback"],
        grant_types: ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"],
      },
    ],
    pkce: { required: () => true },
    features: { deviceFlow: { enabled: true } },
    claims: { email: ["email", "email_verified"], profile: ["groups"] },
    conformIdTokenClaims: false,
    cookies: { keys: [randomUUID()] },
    ttl: { AccessToken: 600, DeviceCode: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_context: unknown, sub: string) => ({
      accountId: sub,
      claims: () => ({ sub, ...accounts[sub] }),
    }),
  });
  const requests: string[] = [];
  server.on("request", (request) => requests.push(request.url!)).on("request", provider.callback());
  return {
    url,
    requests,
    sign(claims) {
      const now = Math.floor(Date.now() / 1000);
      return new SignJWT({ iss: url, iat: now, exp: now + 600, ...claims })
        .setProtectedHeader({ alg: "RS256", kid })
        .sign(privateKey);
    },
    stop: () => server.close().closeAllConnections(),
  };
}

/**
 * Does what a person does in a browser: follows redirects, and submits each form with these fields, until a page has
 * none. With `cancel`, it takes the link that gives up instead. Gives the last page.
 */
export async function browse(start: string, fields: Record<string, string>, cancel = false): Promise<string> {
  const cookies = new Map<string, string>();
  let [url, body]: [URL, URLSearchParams | undefined] = [new URL(start), undefined];
  for (let step = 0; step < 20; step++) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const line of response.headers.getSetCookie()) cookies.set(line.split("=")[0]!, line.split(";")[0]!);
    const page = await response.text();
    const link = response.headers.get("location") ?? (cancel && /href="([^"]*abort)"/.exec(page)?.[1]);
    const action = /<form[^>]* action="([^"]*)"/.exec(page)?.[1];
    if (!link && !action) return page;
    const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map((each) =>
      each.slice(1),
    );
    url = new URL(link || action!, url);
    body = link ? undefined : new URLSearchParams({ ...fields, ...Object.fromEntries(hidden) });
  }
  throw new Error(`the pages do not end, at ${url}`);
}
