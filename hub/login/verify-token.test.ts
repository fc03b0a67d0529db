import { createLocalJWKSet, exportJWK, generateKeyPair, type JWTPayload, SignJWT, UnsecuredJWT } from "jose";
import { expect, test } from "vitest";
import { issuerWith } from "./token.fixture.js";
import { tokenVerifier } from "./verify-token.js";

const issuer = issuerWith({ audiences: ["pipelines"] });
const [own, other] = [await generateKeyPair("ES256"), await generateKeyPair("ES256")];
const publicKey = await exportJWK(own.publicKey);
const verify = tokenVerifier([issuer], () => createLocalJWKSet({ keys: [publicKey] }));
const now = Date.parse("2030-01-01T12:00:00Z") / 1000;
const good = { iss: issuer.url, aud: "spokework", sub: "u1", iat: now - 5, exp: now + 600 };

const sign = (claims: JWTPayload, key = own.privateKey, header = {}) =>
  new SignJWT({ ...good, ...claims }).setProtectedHeader({ alg: "ES256", ...header }).sign(key);

test.each<[string, JWTPayload]>([
  ["for the client", {}],
  ["for another listed audience, among others", { aud: ["cloud", "pipelines"] }],
  ["from a clock that is 20 s ahead", { iat: now + 20, nbf: now + 20 }],
])("a token %s is accepted", async (_case, claims) => {
  expect(await verify(await sign(claims), now * 1000)).toMatchObject({
    issuer,
    subject: "u1",
    issuedAt: (claims.iat ?? good.iat) * 1000,
  });
});

test.each<[string, () => string | Promise<string>, string]>([
  ["is no JWT", () => "a.b.c", "not a signed JWT"],
  ["has no issuer", () => sign({ iss: undefined }), 'issuer is ""'],
  ["has almost the issuer", () => sign({ iss: `${issuer.url}/` }), "does not trust"],
  [
    "has another audience",
    () => sign({ aud: "cloud" }),
    'is "cloud", and the hub accepts "spokework" or "pipelines"',
  ],
  ["has no audience", () => sign({ aud: undefined }), "aud claim is missing"],
  ["has another signer", () => sign({}, other.privateKey), "signature was not made with a key"],
  [
    "brings its own key",
    async () => sign({}, other.privateKey, { jwk: await exportJWK(other.publicKey) }),
    "signature was not made with a key",
  ],
  ["is unsigned", () => new UnsecuredJWT(good).encode(), "signature cannot be checked"],
  [
    "has an HMAC under the public key",
    () => new SignJWT(good).setProtectedHeader({ alg: "HS256" }).sign(Buffer.from(JSON.stringify(publicKey))),
    "signature cannot be checked",
  ],
  [
    "has expired",
    () => sign({ exp: now - 60 }),
    "expired at 2030-01-01T11:59:00.000Z; by the hub's clock it is 2030-01-01T12:00:00.000Z",
  ],
  ["never expires", () => sign({ exp: undefined }), "exp claim is missing"],
  ["is not valid yet", () => sign({ nbf: now + 60 }), "not valid before 2030-01-01T12:01"],
  ["is from the future", () => sign({ iat: now + 60 }), "issued in the future"],
  ["is two days old", () => sign({ iat: now - 172_800 }), "issued over a day ago"],
  ["has no time of issue", () => sign({ iat: undefined }), "iat claim is missing"],
  ["has an empty subject", () => sign({ sub: "" }), "sub claim is not a text"],
])("a token that %s is refused", async (_case, token, cause) => {
  await expect(verify(await token(), now * 1000)).rejects.toMatchObject({
    reason: "identity_token",
    message: expect.stringContaining(cause),
  });
});
