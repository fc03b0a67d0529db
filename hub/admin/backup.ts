import { open } from "node:fs/promises";
import { create, fromBinary, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { sizeDelimitedDecodeStream, sizeDelimitedEncode } from "@bufbuild/protobuf/wire";
import { AuditEntrySchema, BackupEntrySchema } from "../../proto/gen/spokework/v1/admin_pb.js";
import { PresenceRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { badInput, messageOf } from "../../shared/base/errors.js";
import { connectNats, type Nats } from "../../shared/nats/connect.js";
import { timeOf } from "../audit/audit-log.js";
import { type HubKeys, loadKeys } from "../identity/keys.js";
import { hubNatsEndpoint } from "../identity/nats-endpoint.js";
import { presenceTable } from "../index/hub-state.js";
import type { HubOptions } from "../model/options.js";
import { type AuditStream, openAuditStream } from "../store/audit-stream.js";
import { exportStore, importStore, type StoreEntry } from "../store/export-import.js";
import type { Store } from "../store/store.js";
import { type Backup, openBackup, sealBackup } from "./backup-file.js";

export type RestoreOptions = Pick<HubOptions, "keys" | "natsUrl" | "natsCa" | "natsReplicas">;

export interface Restored {
  createdAt: string;
  /** How many entries of each bucket. */
  counts: Map<string, number>;
}

const auditBucket = "audit";

async function* everything(audit: AuditStream, signal?: AbortSignal): AsyncIterable<Uint8Array> {
  const { first, last } = await audit.range();
  yield* audit.read(first, last, signal);
}

/** The bytes of a backup of the store as it is now. */
export function backUp(
  store: Store,
  audit: AuditStream,
  keys: HubKeys,
  signal: AbortSignal,
  missing: (digest: string) => void,
): AsyncIterable<Uint8Array> {
  const encode = (entry: MessageInitShape<typeof BackupEntrySchema>): Uint8Array =>
    sizeDelimitedEncode(BackupEntrySchema, create(BackupEntrySchema, entry));
  async function* content(): AsyncIterable<Uint8Array> {
    yield encode({ epoch: store.epoch });
    for await (const entry of exportStore(store, missing)) yield encode(entry);
    for await (const value of everything(audit, signal)) yield encode({ bucket: auditBucket, value });
  }
  return sealBackup(keys, content());
}

/** Restores the backup's audit log, followed by the newer entries that the empty store has recorded. */
async function restoreAudit(nats: Nats, replicas: number, older: readonly Uint8Array[]): Promise<void> {
  const manager = await nats.connection.jetstreamManager({ checkAPI: false });
  const audit = await openAuditStream({ jetStream: nats.connection.jetstream(), manager, replicas });
  const time = (bytes: Uint8Array): number => timeOf(fromBinary(AuditEntrySchema, bytes));
  const end = older.reduce((latest, bytes) => Math.max(latest, time(bytes)), 0);
  const newer: Uint8Array[] = [];
  for await (const bytes of everything(audit)) if (time(bytes) > end) newer.push(bytes);
  await audit.clear();
  const all = [...older, ...newer];
  for (let at = 0; at < all.length; at += 256) await Promise.all(all.slice(at, at + 256).map(audit.append));
}

/** The statuses in a backup say nothing of today, so they do not count until the cluster's agent has reported again. */
function asFromBackup(entry: StoreEntry): StoreEntry {
  const stored = fromBinary(PresenceRecordSchema, entry.value);
  const presence = { ...stored, fromBackup: true, held: undefined };
  return { ...entry, value: toBinary(PresenceRecordSchema, presence) };
}

async function fill(nats: Nats, keys: HubKeys, replicas: number, backup: Backup): Promise<Restored> {
  const row = sizeDelimitedDecodeStream(BackupEntrySchema, backup.content());
  const backupEpoch: bigint = (await row.next()).value.epoch;
  const counts = new Map<string, number>();
  async function* entries(): AsyncIterable<StoreEntry> {
    const audited: Uint8Array[] = [];
    for await (const entry of row) {
      counts.set(entry.bucket, (counts.get(entry.bucket) ?? 0) + 1);
      if (entry.bucket === auditBucket) audited.push(entry.value);
      else yield entry.bucket === presenceTable ? asFromBackup(entry) : entry;
    }
    await restoreAudit(nats, replicas, audited);
  }
  const { secret, rotation } = keys;
  const backupSecret = backup.keys.rotation < rotation ? backup.keys : undefined;
  await importStore({ nats, secret, rotation, backupSecret, replicas, backupEpoch }, entries());
  return { createdAt: backup.createdAt, counts };
}

/** Fills an empty store from a backup. The store is not touched unless the file is whole and the keys fit. */
export async function restore(path: string, options: RestoreOptions): Promise<Restored> {
  const keys = await loadKeys(options.keys);
  const file = await open(path).catch((error: unknown) => {
    throw badInput(`cannot read the backup: ${messageOf(error)}`);
  });
  let nats: Nats | undefined;
  try {
    if (!(await file.stat()).isFile()) throw badInput(`${path} is not a file`);
    const backup = await openBackup(keys, file, path);
    nats = await connectNats(await hubNatsEndpoint(options, keys), "spokework-restore");
    return await fill(nats, keys, options.natsReplicas, backup);
  } finally {
    await nats?.close();
    await file.close();
  }
}
