import { setMaxListeners } from "node:events";
import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import type { JetStreamClient, JetStreamManager } from "nats";
import {
  type RotationRecord,
  RotationRecordSchema,
  RotationStage,
} from "../../proto/gen/spokework/v1/rotation_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import type { Nats } from "../../shared/nats/connect.js";
import type { Logger } from "../../shared/process/log.js";
import { type Blobs, openBlobs } from "./blobs.js";
import { throwStoreFailure } from "./failure.js";
import { type DigestKeys, digestKeys } from "./keyed-digests.js";
import { openRecords, type Records } from "./records.js";
import { openReserve, type Reserve } from "./reserve.js";
import { followSwitch, retiredTooEarly, secretsInUse } from "./secret-switch.js";
import { ensureStreams, newStoreMetadata, type StoreOrigin } from "./streams.js";
import { openTable, type Table, type TableOptions } from "./table.js";

/** All of the hub's state. Every table is in one stream, so all writes have one order on every replica. */
export interface Store {
  /** When the store was created or restored, in milliseconds. */
  epoch: bigint;
  origin: StoreOrigin | undefined;
  /** The rotation whose secret this replica writes with. */
  rotation: number;
  /** One record, under `rotationKey`. */
  rotationRecord: Table<RotationRecord>;
  /** Open each table once. Its name is a lower-case word. */
  table<Schema extends DescMessage>(
    name: string,
    schema: Schema,
    options?: TableOptions,
  ): Table<MessageShape<Schema>>;
  blobs: Blobs;
  reserve: Reserve;
  digests: DigestKeys;
  /** The revision of the last write that this replica has seen. */
  position(): number;
  /** Resolves once this replica has seen every write that any replica acknowledged before the call. */
  catchUp(): Promise<void>;
  /** Aborts on `close`, and when the store was wiped, restored or rolled back and must be opened again. */
  signal: AbortSignal;
  /** Whether JetStream has sent anything in the last few seconds. */
  answers(): boolean;
  close(): void;
  nats: Nats;
  jetStream: JetStreamClient;
  manager: JetStreamManager;
  replicas: number;
  records: Records;
}

export const rotationKey = "newest";

/** A hub that has never rotated its keys has only `secret`. */
export interface StoreKeys {
  secret: Uint8Array;
  rotation?: number;
  /** Until the rotation is finished. */
  previousSecret?: Uint8Array;
  firstSecret?: Uint8Array;
}

export interface StoreOptions extends StoreKeys {
  nats: Nats;
  replicas: number;
  /** What this replica tells the others of itself. */
  replica?: string;
  log: Logger;
  /** Gives up opening. */
  signal?: AbortSignal;
}

/** Creates the store if there is none, and resolves when every record is in memory. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { nats, replicas, replica, log, signal } = options;
  const { secret, rotation = 0, previousSecret, firstSecret = secret } = options;
  const offered = {
    current: { secret, rotation },
    previous: previousSecret && { secret: previousSecret, rotation: rotation - 1 },
  };
  const jetStream = nats.connection.jetstream();
  const manager = await nats.connection.jetstreamManager({ checkAPI: false, timeout: 3000 });
  const fresh = newStoreMetadata(offered.current, Date.now());
  const found = await ensureStreams(manager, fresh, replicas).catch(throwStoreFailure);
  if (found.restoring) {
    throw new SpokeworkError("Unavailable", "a restore has not finished; if it failed, run it again");
  }
  const metadata = await followSwitch(manager, found, offered).catch(throwStoreFailure);
  const { current, previous } = secretsInUse(metadata, offered);

  const ended = new AbortController();
  setMaxListeners(0, ended.signal);
  const close = (): void => ended.abort(new SpokeworkError("Unavailable", "the hub is stopping"));
  const context = { nats, jetStream, manager, epoch: metadata.epoch, current, previous, replica, log, ended };
  const records = openRecords(context);
  const rotationRecord = openTable(records, "rotation", RotationRecordSchema);
  signal?.addEventListener("abort", close);
  try {
    await records.catchUp();
    const progress = rotationRecord.get(rotationKey);
    const resealed = progress?.rotation === current.rotation && progress.stage >= RotationStage.RESEALED;
    if (metadata.switched && !previous && !resealed) throw retiredTooEarly;
  } catch (error) {
    close();
    throw error;
  } finally {
    signal?.removeEventListener("abort", close);
  }
  const stopListening = nats.onChange(() => nats.connection.isClosed() && close());
  ended.signal.addEventListener("abort", stopListening);
  const reserve = openReserve(context);
  return {
    epoch: BigInt(metadata.epoch),
    origin: metadata.origin,
    rotation: current.rotation,
    rotationRecord,
    table: (name, schema, options) => openTable(records, name, schema, options),
    blobs: openBlobs(context, records, reserve),
    reserve,
    digests: digestKeys(current.secret, firstSecret),
    position: records.position,
    catchUp: records.catchUp,
    signal: ended.signal,
    answers: records.answers,
    close,
    nats,
    jetStream,
    manager,
    replicas,
    records,
  };
}
