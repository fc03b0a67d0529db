import type { JetStreamManager } from "nats";
import { SpokeworkError } from "../../shared/base/errors.js";
import { ignoringRefusal, refusals } from "./failure.js";
import {
  configWithMetadata,
  newStoreMetadata,
  recordPrefix,
  recordStream,
  type StoreMetadata,
  type StoreSecret,
  secretFingerprint,
} from "./streams.js";

// A replica without the new secret would take the new records for forged, and so for removed. So the store
// switches with one message in the record stream, which has the rotation's number as its key, and the new secret's
// fingerprint. Every replica reads that before any record under the new secret, and stops there: it acknowledges
// no later write, and opens the store again once it has the secret.

export const switchTable = "switch";

/** The secret to write with, and the one that is still accepted beside it. */
export interface SecretsInUse {
  current: StoreSecret;
  previous?: StoreSecret;
}

/** Brings the store's metadata up to date, if the store has switched from the previous secret to the current. */
export async function followSwitch(
  manager: JetStreamManager,
  metadata: StoreMetadata,
  { current, previous }: SecretsInUse,
): Promise<StoreMetadata> {
  if (!previous || metadata.secret !== secretFingerprint(previous.secret)) return metadata;
  const last_by_subj = `${recordPrefix(metadata.epoch)}.${switchTable}.${current.rotation}`;
  const marker = await manager.streams
    .getMessage(recordStream, { last_by_subj })
    .catch(ignoringRefusal(refusals.noMessage));
  if (marker?.string() !== secretFingerprint(current.secret)) return metadata;
  const switched = { ...newStoreMetadata(current, metadata.epoch), origin: metadata.origin, switched: true };
  await manager.streams.update(recordStream, configWithMetadata(switched));
  return switched;
}

/** Which of a hub's secrets the store is under. Throws if it is under none of them. */
export function secretsInUse(metadata: StoreMetadata, offered: SecretsInUse): SecretsInUse {
  const { current, previous } = offered;
  if (metadata.secret === secretFingerprint(current.secret)) return offered;
  if (previous && metadata.secret === secretFingerprint(previous.secret)) return { current: previous };
  const rotation = metadata.rotation ?? 0;
  // The kubelet brings each pod the new keys in its own time.
  if (rotation > current.rotation)
    throw new SpokeworkError("Unavailable", `the store needs the keys of rotation ${rotation} in --keys`);
  if (rotation < current.rotation) throw retiredTooEarly;
  throw new SpokeworkError(
    "FailedPrecondition",
    "the store was made with another secret than the one in --keys",
  );
}

export const retiredTooEarly = new SpokeworkError(
  "FailedPrecondition",
  "the store needs an earlier secret than the one in --keys: " +
    "use the keys from before `spokework rotation finish`, or restore a backup",
);
