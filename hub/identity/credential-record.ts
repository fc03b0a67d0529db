import { create } from "@bufbuild/protobuf";
import {
  type Claims,
  type CredentialRecord,
  CredentialRecordSchema,
  type OpenToken,
} from "../../proto/gen/spokework/v1/identity_pb.js";
import { newClaims } from "../model/claims.js";
import { Refusal } from "../model/refusal.js";

// Pure steps from one record to the next. A cluster has one record, so that redeeming a token,
// replacing the old agent and revoking are each one compare-and-swap.

const openTokensKept = 20;

export function recordKey({ role, name, id }: Pick<Claims, "role" | "name" | "id">): string {
  return role === "agent" ? agentKey(name) : `operator/${id}`;
}

export function agentKey(cluster: string): string {
  return `agent/${cluster}`;
}

export function agentRecord(cluster: string, record?: CredentialRecord): CredentialRecord {
  return record ?? create(CredentialRecordSchema, { claims: { name: cluster, role: "agent" } });
}

/** Agents that joined at this time or earlier are refused, except the one that the record names. */
function cutoff(record: CredentialRecord | undefined): number {
  return Math.max(Number(record?.claims?.issuedAt ?? 0), Number(record?.revokedAt ?? 0));
}

/**
 * Whether a newer key has replaced this one. Of two keys with the same serial, the one that was used first
 * wins.
 */
function hasReplacedKey(claims: Claims, record: CredentialRecord): boolean {
  const current = record.claims;
  return current?.id === claims.id && current.keySerial >= claims.keySerial && current.keyId !== claims.keyId;
}

/**
 * Why the certificate is refused as revoked or replaced, if it is. For one that has no record, see
 * `isConfirmed`.
 */
export function faultOf(claims: Claims, record: CredentialRecord | undefined): Refusal | undefined {
  if (!record) return undefined;
  const accepted = record.claims?.id === claims.id ? !record.revokedAt : claims.issuedAt > cutoff(record);
  if (accepted && !hasReplacedKey(claims, record)) return undefined;
  if (claims.role !== "agent") return new Refusal("revoked", `credential ${claims.id} is revoked`);
  const fate = accepted
    ? "replaced by one that renewed the same identity with a new key"
    : record.revokedAt
      ? "revoked"
      : "replaced by one that joined later";
  const remedy = `join again with \`spokework token create ${claims.name}\``;
  return new Refusal("revoked", `this agent of ${claims.name} was ${fate}: ${remedy}`);
}

/** A record that was made from an id alone still lacks the claims. */
function isRecorded(claims: Claims, record: CredentialRecord | undefined): boolean {
  return record?.claims?.id === claims.id && record.claims.role !== "";
}

/** Whether a use of the certificate has nothing to add to the record, whichever key it has. */
export function isComplete(record: CredentialRecord | undefined, claims: Claims): boolean {
  const knowsKey = claims.keySerial > 0 || Boolean(record?.keyId);
  return isRecorded(claims, record) && claims.rotation === record?.claims?.rotation && knowsKey;
}

/** The record after a use of a certificate, if it lacks the certificate's claims, its key or its CA. */
export function withUse(
  record: CredentialRecord | undefined,
  claims: Claims,
  expiresAt: number,
  keyId = "",
): CredentialRecord | undefined {
  if (faultOf(claims, record)) return undefined;
  // An agent's later keys are in its claims.
  const firstKey = claims.keySerial === 0 ? keyId : "";
  if (record?.claims && isRecorded(claims, record)) {
    const { rotation } = claims;
    if (rotation === record.claims.rotation && (record.keyId || !firstKey)) return undefined;
    // Another next key may have been asked for with the earlier CA's key.
    const renewedClaims = record.renewedClaims?.keyId === keyId ? record.renewedClaims : undefined;
    return {
      ...record,
      claims: { ...record.claims, rotation },
      keyId: record.keyId || firstKey,
      renewedClaims,
    };
  }
  return create(CredentialRecordSchema, {
    claims,
    keyId: firstKey,
    expiresAt: BigInt(claims.role === "agent" ? 0 : expiresAt),
    openTokens: record?.openTokens,
    confirmedEpoch: record?.confirmedEpoch,
  });
}

/** The record once an agent has a session under a renewed key; undefined if it has that key already. */
export function withKey(record: CredentialRecord | undefined, claims: Claims): CredentialRecord | undefined {
  if (record?.claims?.id !== claims.id || claims.keySerial <= record.claims.keySerial) return undefined;
  // Forget the token, or the first key could redeem it again.
  return { ...record, claims, tokenDigest: "", keyId: "", renewedClaims: undefined };
}

/** Merges the record from before a wipe or a restore into the stored one. Undefined if nothing was lost. */
export function withRemembered(
  record: CredentialRecord | undefined,
  remembered: CredentialRecord,
): CredentialRecord | undefined {
  const serialOf = (each?: CredentialRecord): number => each?.claims?.keySerial ?? 0;
  const later =
    cutoff(remembered) - cutoff(record) || (record?.revokedAt ? 0 : serialOf(remembered) - serialOf(record));
  const lost =
    later > 0 || (cutoff(remembered) === cutoff(record) && remembered.revokedAt && !record?.revokedAt);
  return lost ? { ...remembered, openTokens: record?.openTokens ?? [] } : undefined;
}

export function withToken(record: CredentialRecord, token: OpenToken, now: number): CredentialRecord {
  const live = record.openTokens.filter(({ expiresAt }) => expiresAt > now);
  return { ...record, openTokens: [...live, token].slice(-openTokensKept) };
}

export function revoked(record: CredentialRecord, author: string, now: number): CredentialRecord {
  const revokedAt = BigInt(Math.max(now, cutoff(record)));
  return { ...record, revokedAt, revokedBy: author, openTokens: [], tokenDigest: "", keyId: "" };
}

export function knowsToken(record: CredentialRecord | undefined, digest: string): boolean {
  return (
    record?.tokenDigest === digest || Boolean(record?.openTokens.some((token) => token.digest === digest))
  );
}

export const unknownToken = new Refusal(
  "token",
  "the token is unknown, used or withdrawn: make a new one with `spokework token create`",
);

export interface Redemption {
  digest: string;
  keyId: string;
  epoch: bigint;
  now: number;
}

/** The record after a join; undefined if this key has made this join before. Throws to refuse. */
export function redeemed(
  record: CredentialRecord | undefined,
  { digest, keyId, epoch, now }: Redemption,
): CredentialRecord | undefined {
  if (record?.tokenDigest === digest && record.keyId === keyId) return undefined;
  const token = record?.openTokens.find((open) => open.digest === digest && open.epoch === epoch);
  if (!record || !token) throw unknownToken;
  if (token.expiresAt <= now) {
    throw new Refusal("token", "the token has expired: make a new one with `spokework token create`");
  }
  return create(CredentialRecordSchema, {
    // Replicas' clocks differ, and the new agent must be the later one.
    claims: newClaims(record.claims?.name ?? "", "agent", Math.max(now, cutoff(record) + 1)),
    author: token.author,
    openTokens: record.openTokens.filter((open) => open !== token),
    tokenDigest: digest,
    keyId,
  });
}
