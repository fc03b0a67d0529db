import { create } from "@bufbuild/protobuf";
import {
  type HubReplica,
  RotationRecordSchema,
  RotationStage,
} from "../../proto/gen/spokework/v1/rotation_pb.js";
import type { Logger } from "../../shared/process/log.js";
import type { Audit } from "../audit/audit-log.js";
import { every } from "../model/every.js";
import { hubAuthor } from "../model/next-stamp.js";
import { rotationKey, type Store } from "../store/store.js";
import { listRecentReplicas, listReplicas } from "./hub-replicas.js";

const intervalMs = 1000;
/** A replica that was frozen over the switch may still land a write under the previous secret. */
const lookAgainMs = 20_000;

const auditActions = {
  [RotationStage.SWITCHED]: "SwitchKeys",
  [RotationStage.RESEALED]: "ResealStore",
  [RotationStage.FINISHED]: "RetireKeys",
};

/** The stage that the store has reached in this rotation. */
export function stageOf(store: Store, rotation: number): RotationStage {
  const record = store.rotationRecord.get(rotationKey);
  return record?.rotation === rotation ? record.stage : RotationStage.UNSPECIFIED;
}

function allHaveKeysOf(own: HubReplica, replicas: readonly HubReplica[]): boolean {
  const isSame = (each: HubReplica): boolean =>
    each.secretFingerprint === own.secretFingerprint && each.rotating === own.rotating;
  return replicas.length > 0 && replicas.every(isSame);
}

/**
 * Switches the store to this replica's newer keys once all replicas have them, which closes the store.
 * Waiting for the others only keeps them serving: the switch is safe whichever replicas run.
 */
export async function switchIfReady(store: Store, own: HubReplica): Promise<void> {
  if (store.rotation < own.rotation && allHaveKeysOf(own, await listRecentReplicas(store)))
    await store.records.switchSecret(own.rotation, own.secretFingerprint);
}

/**
 * Takes the store through the rotation that this replica's keys belong to. Every replica runs this, and each
 * step can be repeated after a crash.
 */
export function advanceRotation(store: Store, own: HubReplica, audit: Audit, log: Logger): void {
  const { rotation, rotating } = own;
  if (rotation === 0) return;
  const stage = (): RotationStage => stageOf(store, rotation);
  let resealedAt = Number.NEGATIVE_INFINITY;

  async function reach(next: keyof typeof auditActions): Promise<void> {
    if (stage() >= next) return;
    const record = create(RotationRecordSchema, { rotation, stage: next });
    const entry = { author: hubAuthor, action: auditActions[next], detail: `rotation=${rotation}` };
    await audit.track(
      (begin) =>
        store.rotationRecord.update(rotationKey, () => {
          if (stage() >= next) return undefined;
          begin(entry);
          return record;
        }),
      (stored) => (stored === record ? entry : undefined),
    );
  }

  async function reseal(): Promise<void> {
    await reach(RotationStage.SWITCHED);
    if (performance.now() - resealedAt < lookAgainMs) return;
    // Records first: until a record is resealed, a late write may still point it at a blob under the old secret.
    await store.records.reseal();
    await store.catchUp();
    if (store.records.underPreviousSecret() > 0) return;
    await store.blobs.reseal();
    if ((await store.blobs.underPreviousSecret()) > 0) return;
    await reach(RotationStage.RESEALED);
    resealedAt = performance.now();
  }

  async function retire(): Promise<void> {
    if (stage() === RotationStage.RESEALED && allHaveKeysOf(own, await listReplicas(store)))
      await reach(RotationStage.FINISHED);
  }

  // At once, since the status says "finished" as soon as the last replica has opened the store.
  if (!rotating) retire().catch(() => undefined);
  every(intervalMs, store.signal, log, "rotate the keys", () => {
    if (store.rotation < rotation) return switchIfReady(store, own);
    return rotating ? reseal() : retire();
  });
}
