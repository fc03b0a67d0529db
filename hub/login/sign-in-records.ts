import type { CredentialRecord } from "../../proto/gen/spokework/v1/identity_pb.js";
import type { Logger } from "../../shared/process/log.js";
import type { IdentityMemory } from "../identity/remembered-credentials.js";
import { every } from "../model/every.js";
import { Refusal } from "../model/refusal.js";
import type { Table } from "../store/table.js";
import { maxTokenAgeMs, type VerifiedToken } from "./token-claims.js";

const intervalMs = 10 * 60_000;
/** Long enough that every token from before a revocation is too old by itself. */
const keptMs = maxTokenAgeMs + 3_600_000;

/** Each sign-in is a record, so a job that signs in in a loop would otherwise fill the store. */
const maxValidSignIns = 1000;

/** The records of the token's subject. */
export function signInsOf(
  records: readonly CredentialRecord[],
  { issuer, subject }: VerifiedToken,
): CredentialRecord[] {
  return records.filter(
    ({ claims }) => claims?.login?.issuer === issuer.url && claims.login.subject === subject,
  );
}

export function refuseTooManySignIns(signIns: readonly CredentialRecord[], now: number): void {
  if (signIns.filter(({ revokedAt, expiresAt }) => !revokedAt && expiresAt > now).length < maxValidSignIns)
    return;
  throw new Refusal(
    "rate_limit",
    `the token's subject has ${maxValidSignIns} valid certificates: reuse one, or ask an admin to revoke them`,
  );
}

/** Revoking a sign-in also refuses its subject's earlier tokens, or a thief would trade the same token again. */
export function refuseRevokedToken(signIns: readonly CredentialRecord[], token: VerifiedToken): void {
  for (const { claims, revokedAt } of signIns) {
    if (!revokedAt) continue;
    // The issuer's clock may be ahead of the hub's.
    if (token.issuedAt > Math.max(Number(revokedAt), Number(claims?.login?.tokenIssuedAt))) continue;
    throw new Refusal(
      "revoked",
      `the token is from before credential ${claims?.id} was revoked: get a new one from the issuer`,
    );
  }
}

export function isOver(record: CredentialRecord | undefined, now: number): boolean {
  if (!record?.claims?.login) return false;
  return now - Math.max(Number(record.expiresAt), Number(record.revokedAt)) > keptMs;
}

/** Each CI job signs in anew, so these records would otherwise fill the store. The audit log keeps its entries. */
export async function forgetOldSignIns(
  credentials: Pick<Table<CredentialRecord>, "keys" | "get" | "update">,
  memory: Pick<IdentityMemory, "records" | "confirmed">,
  now: number,
): Promise<void> {
  for (const [key, record] of memory.records) {
    if (!isOver(record, now)) continue;
    memory.records.delete(key);
    memory.confirmed.delete(key);
  }
  for (const key of credentials.keys().filter((each) => isOver(credentials.get(each), now)))
    await credentials.update(key, (record) => (isOver(record, now) ? null : undefined));
}

export function startForgettingSignIns(
  credentials: Table<CredentialRecord>,
  memory: IdentityMemory,
  signal: AbortSignal,
  log: Logger,
): void {
  every(intervalMs, signal, log, "remove old sign-ins", () =>
    forgetOldSignIns(credentials, memory, Date.now()),
  );
}
