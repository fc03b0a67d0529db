import { create } from "@bufbuild/protobuf";
import {
  type Claims,
  type CredentialRecord,
  CredentialRecordSchema,
} from "../../proto/gen/spokework/v1/identity_pb.js";
import { Refusal } from "../model/refusal.js";
import type { Store } from "../store/store.js";

// A store that was wiped or restored may lack a revocation, so it trusts no operator's credential from before.

export type StoreStart = Pick<Store, "epoch" | "origin">;

/**
 * A first start looks like a wiped store, so the credential from `hub init` is trusted if it is at most this
 * much older.
 */
const firstStartMs = 7 * 86_400_000;

/** Whether the store would know if this credential had been revoked. */
export function isConfirmed(
  claims: Claims,
  record: CredentialRecord | undefined,
  { epoch, origin }: StoreStart,
): boolean {
  if (claims.role === "agent" || !origin || record?.confirmedEpoch === epoch) return true;
  return claims.fromKeys && Number(epoch - claims.issuedAt) <= (origin === "empty" ? firstStartMs : 0);
}

export function unconfirmed({ id, login }: Claims): Refusal {
  if (login)
    return new Refusal(
      "unconfirmed",
      "this sign-in is older than the hub's store: run `spokework login` again",
    );
  return new Refusal(
    "unconfirmed",
    `credential ${id} is older than the hub's store, which cannot tell whether it was revoked: ` +
      `an admin accepts it with \`spokework credential confirm ${id}\`, adding --keys DIR if theirs is refused too`,
  );
}

export function confirmed(id: string, record: CredentialRecord | undefined, epoch: bigint): CredentialRecord {
  return { ...(record ?? create(CredentialRecordSchema, { claims: { id } })), confirmedEpoch: epoch };
}
