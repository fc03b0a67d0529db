import type { Claims, CredentialRecord } from "../../proto/gen/spokework/v1/identity_pb.js";
import { Refusal } from "../model/refusal.js";
import { faultOf, withKey, withUse } from "./credential-record.js";

// The key of an earlier CA may have been stolen, so its signature proves nothing. A certificate from it is
// exchanged only if the store has recorded the holder's key, and the new one takes its claims from that record.

/** The claims of the newest certificate that was used, or issued, for this key. */
export function claimsOfKey(record: CredentialRecord | undefined, keyId: string): Claims | undefined {
  if (keyId === recordedKey(record)) return record?.claims;
  return record?.renewedClaims?.keyId === keyId ? record.renewedClaims : undefined;
}

/** Empty if the credential has not been used since 0.1.0 made it, or since the store was lost. */
export function recordedKey(record: CredentialRecord | undefined): string {
  return record?.claims?.keyId || record?.keyId || "";
}

/**
 * While its CA is still trusted, a certificate brings a record up to date as its use would: the record may be
 * from a backup. So whatever the exchange issues can be listed and revoked.
 */
export function withTrustedKey(
  record: CredentialRecord | undefined,
  claims: Claims,
  expiresAt: number,
  keyId: string,
): CredentialRecord | undefined {
  if (claimsOfKey(record, keyId) || faultOf(claims, record)) return undefined;
  const used = withUse(record, claims, expiresAt, keyId);
  return withKey(used ?? record, claims) ?? used;
}

/** The record once an agent's next key has a certificate, which it may not use before a rotation is over. */
export function withRenewal(
  record: CredentialRecord | undefined,
  next: Claims,
): CredentialRecord | undefined {
  const isNew = record?.claims?.id === next.id && !claimsOfKey(record, next.keyId);
  return record && isNew ? { ...record, renewedClaims: next } : undefined;
}

export function unknownKey({ role, name }: Claims): Refusal {
  const remedy =
    role === "agent"
      ? `join again with \`spokework token create ${name}\``
      : "an admin makes a new credential with `spokework credential create`";
  return new Refusal(
    "earlier_ca",
    `the certificate is from an earlier CA, and its key is not the one that the hub has recorded: ${remedy}`,
  );
}

export const earlierAuthority = new Refusal(
  "earlier_ca",
  "the hub's CA has been rotated: run `spokework credential renew`, or `spokework login` again; an agent renews by itself",
);
