import type { Issuer } from "../../proto/gen/spokework/v1/login_pb.js";
import { type Json, type JsonObject, valueAt } from "../../shared/base/json.js";
import { splitJsonPointer } from "../../shared/expressions/json-pointer.js";
import { Refusal } from "../model/refusal.js";

/** A token whose signature, audience and times have been checked. */
export interface VerifiedToken {
  issuer: Issuer;
  claims: JsonObject;
  subject: string;
  /** By the issuer's clock, in milliseconds. */
  issuedAt: number;
}

/** A token may be at most this old, whenever it expires. */
export const maxTokenAgeMs = 24 * 3_600_000;

/** A claim as texts: one for a scalar, and one for each scalar in a list. A nested claim is named by a JSON Pointer. */
export function claimValues({ claims }: VerifiedToken, name: string): string[] {
  const path = name.startsWith("/") ? splitJsonPointer(name) : [name];
  // At many providers users can type in any address.
  if (path[0] === "email" && String(claims.email_verified) === "false") return [];
  const value = valueAt(claims, ...path) ?? null;
  const values: Json[] = Array.isArray(value) ? value : [value];
  return values.filter((each) => typeof each !== "object").map(String);
}

export function groupsOf(token: VerifiedToken): string[] {
  return token.issuer.groupsClaim ? claimValues(token, token.issuer.groupsClaim) : [];
}

/** The author's name. No `credential create` makes one with a colon, so it cannot pass for such a credential's. */
export function nameOf(token: VerifiedToken): string {
  const { name: issuer, nameClaim } = token.issuer;
  const [name] = nameClaim ? claimValues(token, nameClaim) : [...claimValues(token, "email"), token.subject];
  if (!name) {
    const claim = nameClaim === "email" ? "verified email" : nameClaim || "email";
    throw new Refusal("identity_token", `the token has no ${claim} claim, which names its holder`);
  }
  if (name.length > 255 || /[\p{C}\p{Zl}\p{Zp}]/u.test(name))
    throw new Refusal(
      "identity_token",
      "the token's name is longer than 255 characters, or is not printable",
    );
  return `${issuer}:${name}`;
}
