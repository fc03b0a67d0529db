import {
  type Claims,
  type CredentialRecord,
  CredentialRecordSchema,
} from "../../proto/gen/spokework/v1/identity_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { messageOf } from "../../shared/base/errors.js";
import type { Logger } from "../../shared/process/log.js";
import type { Audit, AuditChange } from "../audit/audit-log.js";
import type { Caller } from "../model/call-context.js";
import type { Refusal } from "../model/refusal.js";
import type { Store } from "../store/store.js";
import type { Change, Table } from "../store/table.js";
import { isConfirmed, unconfirmed } from "./confirmation.js";
import {
  agentKey,
  agentRecord,
  faultOf,
  isComplete,
  recordKey,
  revoked,
  withKey,
  withUse,
} from "./credential-record.js";
import { type IdentityMemory, keepInMemory } from "./remembered-credentials.js";

export interface Identity {
  /** Why a caller with these claims is refused, if it is. */
  faultOf(claims: Claims): Refusal | undefined;
  /** Catches up far enough that `faultOf` knows every revocation that any replica has acknowledged. */
  refresh(claims: Claims): Promise<void>;
  /** Records a credential that the store does not know, so that it can be listed and revoked. */
  noteUse(caller: Caller): void;
  /** Call when an agent has its cluster's session. Its earlier keys are refused from then on. */
  noteSession(caller: Caller): void;
  /** Refuses every certificate and token that the cluster has now. */
  revokeAgent(cluster: string, author: string): Promise<void>;
  credentials: Table<CredentialRecord>;
}

// A replica checks callers against records that are at most `maxLagMs` old, and a revocation is acknowledged
// only after that long. So no replica accepts the credential afterwards, and most calls need no round trip to
// NATS.
const maxLagMs = 1000;

/** With a margin for clocks that run at different rates. */
export async function waitOutLag(): Promise<void> {
  await sleep(maxLagMs * 1.05);
}

export async function openIdentity(
  store: Store,
  memory: IdentityMemory,
  audit: Audit,
  log: Logger,
): Promise<Identity> {
  const credentials = store.table("credentials", CredentialRecordSchema);
  await keepInMemory(credentials, memory, store);

  function refusalOf(claims: Claims): Refusal | undefined {
    const key = recordKey(claims);
    const record = credentials.get(key);
    // Check the copy in memory too, because anyone who can write to NATS can erase a record or put an old one
    // back.
    const fault = faultOf(claims, record) ?? faultOf(claims, memory.records.get(key));
    return fault ?? (isConfirmed(claims, record, store) ? undefined : unconfirmed(claims));
  }

  const noting = new Set<string>();
  function note(claims: Claims, change: Change<CredentialRecord>, entry?: AuditChange): void {
    const key = recordKey(claims);
    if (noting.has(claims.id) || !change(credentials.get(key))) return;
    noting.add(claims.id);
    const write = (begin: (entry: AuditChange) => void): Promise<unknown> => {
      if (entry) begin(entry);
      return credentials.update(key, change);
    };
    audit
      .track(write, () => entry)
      .catch((error: unknown) => log.warn({ error: messageOf(error) }, "cannot record a credential"))
      .finally(() => noting.delete(claims.id));
  }

  return {
    credentials,
    faultOf: refusalOf,
    async refresh(claims) {
      // Another replica may have created or confirmed it a moment ago.
      if (refusalOf(claims) || store.records.maxLagMs() >= maxLagMs) await store.catchUp();
    },
    async revokeAgent(cluster, author) {
      // Writes even if there is no record, because the store may have lost it.
      await credentials.update(agentKey(cluster), (old) =>
        revoked(agentRecord(cluster, old), author, Date.now()),
      );
      await waitOutLag();
    },
    noteUse(caller) {
      const { claims, expiresAt } = caller;
      if (claims && !isComplete(credentials.get(recordKey(claims)), claims))
        note(claims, (old) => withUse(old, claims, expiresAt, caller.keyId));
    },
    noteSession({ claims, cluster }) {
      if (!claims) return;
      const entry = { author: cluster, credential: claims.id, action: "ReplaceKey", cluster };
      note(claims, (old) => withKey(old, claims), entry);
    },
  };
}
