import { unescape as unescapeText } from "node:querystring";
import {
  DiscardPolicy,
  type JetStreamClient,
  type JetStreamManager,
  nanos,
  StorageType,
  type StreamConfig,
  type StreamInfo,
} from "nats";
import { badInput, SpokeworkError } from "../../shared/base/errors.js";
import { deriveKey } from "../../shared/delivery/seal.js";
import type { Nats } from "../../shared/nats/connect.js";
import type { Logger } from "../../shared/process/log.js";
import { refusals, refusedWith } from "./failure.js";

/** A store has format 2 once its secret has been rotated, because its blobs then have other names. */
const storeFormats = { first: 1, rotated: 2 };
export const recordStream = "spokework-records";
export const blobStream = "spokework-blobs";
export const auditStream = "spokework-audit";
export const blobPrefix = "spokework.blobs";

/** How long NATS remembers a write's message id: longer than any write is in flight. */
const duplicateWindowMs = 20_000;

/** Stored as the record stream's description, so that it is created in one step with the stream. */
export interface StoreMetadata {
  format: number;
  epoch: number;
  /** Tells whether a hub has the secret that the blobs are sealed with. */
  secret: string;
  restoring?: boolean;
  /** How the store began. Absent where 0.1.0 made it. */
  origin?: StoreOrigin;
  /** The rotation that made the secret. Absent for the one from `hub init`. */
  rotation?: number;
  /** The store began under an earlier secret, and needs that until it has been resealed. */
  switched?: boolean;
}

export interface StoreSecret {
  secret: Uint8Array;
  rotation: number;
}

export type StoreOrigin = "empty" | "backup";

/** What the parts of one open store share. */
export interface StoreContext {
  nats: Nats;
  jetStream: JetStreamClient;
  manager: JetStreamManager;
  epoch: number;
  current: StoreSecret;
  /** Accepted when reading, while a rotation is under way. */
  previous?: StoreSecret;
  /** The description of this replica's consumer. */
  replica?: string;
  log: Logger;
  /** Aborted when the copy of the records can no longer be trusted, and by the store's owner to stop. */
  ended: AbortController;
}

export function secretFingerprint(secret: Uint8Array): string {
  return deriveKey(secret, "store label").toString("hex", 0, 8);
}

export function newStoreMetadata(
  { secret, rotation }: StoreSecret,
  epoch: number,
  origin: StoreOrigin = "empty",
): StoreMetadata {
  const metadata = { format: storeFormats.first, epoch, secret: secretFingerprint(secret), origin };
  return rotation > 0 ? { ...metadata, format: storeFormats.rotated, rotation } : metadata;
}

/** With the epoch in every subject, a hub that has missed a wipe or a restore cannot write. */
export function recordPrefix(epoch: number): string {
  return `spokework.records.${epoch}`;
}

export function configWithMetadata(metadata: StoreMetadata): Pick<StreamConfig, "description" | "subjects"> {
  return { description: JSON.stringify(metadata), subjects: [`${recordPrefix(metadata.epoch)}.>`] };
}

function parseMetadata(text: string): Partial<StoreMetadata> {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return {};
  }
}

export function storeMetadataOf({ config }: StreamInfo): StoreMetadata {
  const metadata = parseMetadata(config.description ?? "");
  const format = Number(metadata.format);
  const isKnown = Object.values(storeFormats).includes(format);
  if (isKnown && Number.isSafeInteger(metadata.epoch) && typeof metadata.secret === "string")
    return metadata as StoreMetadata;
  throw new SpokeworkError(
    "FailedPrecondition",
    format > storeFormats.rotated
      ? `the store has format ${format} and this hub reads up to format ${storeFormats.rotated}: run a newer hub`
      : `the JetStream stream ${recordStream} is not a Spokework store`,
  );
}

const singleServer = badInput("--nats-replicas is above 1, and this NATS is a single server");

export async function ensureStream(
  manager: JetStreamManager,
  config: Partial<StreamConfig> & { name: string },
): Promise<StreamInfo> {
  try {
    const info = await manager.streams.info(config.name);
    // A store that was made or restored with fewer copies gets more; none is ever taken away.
    const { num_replicas = 1 } = config;
    if (info.config.num_replicas >= num_replicas) return info;
    // A single server would take the new number and still keep one copy.
    if (!info.cluster?.name) throw singleServer;
    return await manager.streams.update(config.name, { num_replicas });
  } catch (error) {
    if (!refusedWith(error, refusals.noStream)) throw error;
  }
  const common = { storage: StorageType.File, max_msgs_per_subject: 1, discard: DiscardPolicy.New };
  return manager.streams.add({ ...common, ...config }).catch((error: unknown) => {
    if (refusedWith(error, refusals.notClustered)) throw singleServer;
    if (!refusedWith(error, refusals.streamExists)) throw error;
    return manager.streams.info(config.name);
  });
}

/** Creates the streams that are missing, and returns the metadata of the store that is there afterwards. */
export async function ensureStreams(
  manager: JetStreamManager,
  metadata: StoreMetadata,
  replicas: number,
): Promise<StoreMetadata> {
  const records = {
    name: recordStream,
    duplicate_window: nanos(duplicateWindowMs),
    num_replicas: replicas,
    ...configWithMetadata(metadata),
  };
  const found = storeMetadataOf(await ensureStream(manager, records));
  await ensureStream(manager, { name: blobStream, num_replicas: replicas, subjects: [`${blobPrefix}.>`] });
  return found;
}

/** Any text as one token of a subject. */
export function subjectToken(key: string): string {
  return encodeURIComponent(key.toWellFormed()).replaceAll(".", "%2E").replaceAll("*", "%2A") || "%";
}

export function keyOfToken(token: string): string {
  return token === "%" ? "" : unescapeText(token);
}
