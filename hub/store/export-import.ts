import { hasCode, SpokeworkError } from "../../shared/base/errors.js";
import type { Nats } from "../../shared/nats/connect.js";
import { blobKey, resealPart } from "./blob-keys.js";
import { throwStoreFailure } from "./failure.js";
import { recordCodec } from "./record-codec.js";
import { bytesOf } from "./slabs.js";
import type { Store } from "./store.js";
import {
  blobPrefix,
  configWithMetadata,
  ensureStreams,
  newStoreMetadata,
  recordPrefix,
  recordStream,
  type StoreSecret,
  subjectToken,
} from "./streams.js";

/** A record of a table, or a sealed part of a blob. */
export interface StoreEntry {
  bucket: string;
  key: string;
  value: Uint8Array;
}

export interface ImportOptions {
  nats: Nats;
  secret: Uint8Array;
  rotation?: number;
  /** The secret of the store that was exported, if it has been rotated since. */
  backupSecret?: StoreSecret;
  replicas: number;
  /** The epoch of the store that was exported. */
  backupEpoch: bigint;
}

const blobBucket = "blobs";
/** A hub fills the other tables by itself as agents connect, so only these make a store not empty. */
const authoredTables = ["works", "worksets"];

/** The store at one position, with every blob that its records name. Writes go on meanwhile. */
export async function* exportStore(
  store: Store,
  missing: (digest: string) => void,
): AsyncIterable<StoreEntry> {
  await store.catchUp();
  const digests = store.blobs.referenced();
  const records = [...store.records.tables]
    .flatMap(([bucket, { present }]) =>
      [...present].map(([key, row]) => ({ bucket, key, revision: row.revision, bytes: bytesOf(row) })),
    )
    .sort((a, b) => a.revision - b.revision);
  for (const digest of digests) {
    try {
      for await (const { name, sealed } of store.blobs.parts(digest)) {
        yield { bucket: blobBucket, key: name, value: sealed };
      }
    } catch (error) {
      // One blob that a power cut took must not prevent every later backup.
      if (!hasCode(error, "DataLoss")) throw error;
      missing(digest);
    }
  }
  for (const { bucket, key, bytes } of records) yield { bucket, key, value: bytes };
}

/**
 * Fills an empty store and starts a new epoch, which it returns. No hub serves the store until the entries
 * have ended without throwing; running hubs wait, and then open it.
 */
export async function importStore(
  { nats, secret, rotation = 0, backupSecret, replicas, backupEpoch }: ImportOptions,
  entries: AsyncIterable<StoreEntry>,
): Promise<bigint> {
  const jetStream = nats.connection.jetstream();
  const manager = await nats.connection.jetstreamManager({ checkAPI: false, timeout: 30_000 });
  const current = { secret, rotation };
  const metadata = newStoreMetadata(current, Math.max(Date.now(), Number(backupEpoch) + 1), "backup");
  const found = await ensureStreams(manager, { ...metadata, restoring: true }, replicas).catch(
    throwStoreFailure,
  );
  for (const table of found.restoring ? [] : authoredTables) {
    const filter = { subjects_filter: `${recordPrefix(found.epoch)}.${table}.>` };
    const { state } = await manager.streams.info(recordStream, filter).catch(throwStoreFailure);
    if (Object.keys(state.subjects ?? {}).length > 0) {
      throw new SpokeworkError("FailedPrecondition", `the store is not empty: it holds ${table}`);
    }
  }

  metadata.epoch = Math.max(metadata.epoch, found.epoch + 1);
  await manager.streams
    .update(recordStream, configWithMetadata({ ...metadata, restoring: true }))
    .catch(throwStoreFailure);
  await manager.streams.purge(recordStream).catch(throwStoreFailure);

  let batch: [subject: string, message: Uint8Array][] = [];
  let batchBytes = 0;
  const codec = recordCodec(secret);
  const [from, to] = [backupSecret && blobKey(backupSecret), blobKey(current)];
  async function flush(): Promise<void> {
    const writes = batch.map(([subject, message]) =>
      jetStream.publish(subject, message, { timeout: 30_000 }),
    );
    [batch, batchBytes] = [[], 0];
    await Promise.all(writes).catch(throwStoreFailure);
  }
  for await (const { bucket, key, value } of entries) {
    if (bucket === blobBucket) {
      const part = { name: key, sealed: value };
      const { name, sealed } = from ? resealPart(part, from, to) : part;
      batch.push([`${blobPrefix}.${name.split(".").map(subjectToken).join(".")}`, sealed]);
    } else
      batch.push([
        `${recordPrefix(metadata.epoch)}.${subjectToken(bucket)}.${subjectToken(key)}`,
        codec.encode(bucket, key, value),
      ]);
    batchBytes += value.length;
    if (batch.length >= 256 || batchBytes > 4 * 1024 * 1024) await flush();
  }
  // Hubs read up to the last message, so there must be one even where the backup had no record.
  batch.push([`${recordPrefix(metadata.epoch)}.collection.round`, new Uint8Array()]);
  await flush();
  await manager.streams.update(recordStream, configWithMetadata(metadata)).catch(throwStoreFailure);
  return BigInt(metadata.epoch);
}
