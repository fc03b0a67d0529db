import { decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import type { Issuer } from "../../proto/gen/spokework/v1/login_pb.js";
import { hasCode, messageOf } from "../../shared/base/errors.js";
import type { JsonObject } from "../../shared/base/json.js";
import { quote } from "../../shared/base/suggest.js";
import { Refusal } from "../model/refusal.js";
import { issuerKeys } from "./issuer-keys.js";
import { maxTokenAgeMs, type VerifiedToken } from "./token-claims.js";

export type VerifyToken = (token: string, now: number) => Promise<VerifiedToken>;

const clockToleranceSeconds = 30;
/** The subject goes into the certificate. OpenID Connect allows 255 characters. */
const subjectCharacters = 1000;

const refused = (cause: string): Refusal => new Refusal("identity_token", cause);

const timeOf = (seconds = 0): string => new Date(seconds * 1000).toJSON();

function claimFault(claim: string, payload: JWTPayload, issuer: Issuer, now: number): string {
  const clock = `by the hub's clock it is ${timeOf(Math.floor(now / 1000))}`;
  if (claim === "aud") {
    const accepted = issuer.audiences.map(quote).join(" or ");
    return `the token's audience is ${quote(String(payload.aud))}, and the hub accepts ${accepted}`;
  }
  if (claim === "exp") return `the token expired at ${timeOf(payload.exp)}; ${clock}`;
  if (claim === "nbf") return `the token is not valid before ${timeOf(payload.nbf)}; ${clock}`;
  const when = Number(payload.iat) * 1000 > now ? "in the future" : "over a day ago";
  return `the token was issued ${when}, at ${timeOf(payload.iat)}; ${clock}`;
}

function causeOf(error: unknown, issuer: Issuer, now: number): string {
  if (error instanceof errors.JWTClaimValidationFailed || error instanceof errors.JWTExpired) {
    if (error.reason === "check_failed") return claimFault(error.claim, error.payload, issuer, now);
    return `the token's ${error.claim} claim is ${error.reason}`;
  }
  if (error instanceof errors.JWSSignatureVerificationFailed || error instanceof errors.JWKSNoMatchingKey)
    return `the token's signature was not made with a key of the issuer ${issuer.name}`;
  return `the token's signature cannot be checked: ${messageOf(error).slice(0, 200)}`;
}

function claimedIssuer(token: string): string {
  try {
    return String(decodeJwt(token).iss ?? "");
  } catch {
    throw refused("the token is not a signed JWT");
  }
}

/** Checks tokens against these issuers. Nothing in a token, such as a `jku` header, makes the hub dial elsewhere. */
export function tokenVerifier(
  issuers: readonly Issuer[],
  keysOf: (issuer: Issuer) => JWTVerifyGetKey = issuerKeys,
): VerifyToken {
  const trusted = new Map(issuers.map((issuer) => [issuer.url, { issuer, keys: keysOf(issuer) }]));

  return async (token, now) => {
    const url = claimedIssuer(token);
    const { issuer, keys } = trusted.get(url) ?? {};
    if (!issuer || !keys) throw refused(`the token's issuer is ${quote(url)}, which the hub does not trust`);
    // A key set serves only algorithms with public keys, so `none` and HMAC are refused.
    const { payload } = await jwtVerify(token, keys, {
      issuer: issuer.url,
      audience: issuer.audiences,
      requiredClaims: ["sub", "exp"],
      maxTokenAge: maxTokenAgeMs / 1000,
      clockTolerance: clockToleranceSeconds,
      currentDate: new Date(now),
    }).catch((error: unknown) => {
      throw hasCode(error, "Unavailable") ? error : refused(causeOf(error, issuer, now));
    });
    const { sub: subject, iat = 0 } = payload;
    if (typeof subject !== "string" || !subject || subject.length > subjectCharacters)
      throw refused(`the token's sub claim is not a text of 1 to ${subjectCharacters} characters`);
    return { issuer, claims: payload as JsonObject, subject, issuedAt: Math.floor(iat * 1000) };
  };
}
