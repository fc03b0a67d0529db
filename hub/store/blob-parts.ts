import { createHash } from "node:crypto";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import type { JetStreamManager } from "nats";
import { type BlobPart, BlobPartSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { seal, unseal } from "../../shared/delivery/seal.js";
import { ignoringRefusal, refusals, refusedWith, storeFailure } from "./failure.js";
import { blobPrefix, blobStream } from "./streams.js";

/** One stored message of a blob. Its name is its subject without the prefix. */
export interface SealedPart {
  name: string;
  sealed: Uint8Array;
}

const partBytes = 256 * 1024;

const partName = (blob: string, variant: string, index: number): string =>
  index === 0 ? `${blob}.0` : `${blob}.${variant}.${index}`;

/** The first part comes last, so a blob can be found only when it is complete. */
export function* sealParts(key: Uint8Array, blob: string, bytes: Uint8Array): Iterable<SealedPart> {
  const parts = Math.max(1, Math.ceil(bytes.length / partBytes));
  const variant = parts > 1 ? createHash("sha256").update(bytes).digest("hex").slice(0, 16) : "";
  for (let index = parts - 1; index >= 0; index--) {
    const data = bytes.subarray(index * partBytes, (index + 1) * partBytes);
    const name = partName(blob, variant, index);
    const part = create(BlobPartSchema, { data, parts, variant });
    yield { name, sealed: seal(key, name, toBinary(BlobPartSchema, part)) };
  }
}

export async function* readParts(
  manager: JetStreamManager,
  key: Uint8Array,
  blob: string,
): AsyncIterable<SealedPart & { data: Uint8Array }> {
  const lost = (cause: string): SpokeworkError =>
    new SpokeworkError("DataLoss", `the content ${cause} the hub's store: apply it again`);
  let first: BlobPart | undefined;
  for (let index = 0; index < (first?.parts ?? 1); index++) {
    const name = partName(blob, first?.variant ?? "", index);
    const { data: sealed } = await manager.streams
      .getMessage(blobStream, { last_by_subj: `${blobPrefix}.${name}` })
      .catch((error: unknown) => {
        throw refusedWith(error, refusals.noMessage) ? lost("is missing from") : storeFailure(error);
      });
    const plain = unseal(key, name, sealed);
    if (!plain) throw lost("is damaged in");
    const part = fromBinary(BlobPartSchema, plain);
    first ??= part;
    yield { name, sealed, data: part.data };
  }
}

/**
 * Removes the parts that were stored up to this sequence, oldest first, and says whether there were any.
 * One by one, because NATS 2.9 counts what a purge by subject removed against its limit until it restarts.
 */
export async function removeParts(
  manager: JetStreamManager,
  subjects: readonly string[],
  upTo: number,
): Promise<boolean> {
  const sequences: number[] = [];
  for (const last_by_subj of subjects) {
    const part = await manager.streams.getMessage(blobStream, { last_by_subj }).catch(unlessRemoved);
    if (part && part.seq <= upTo) sequences.push(part.seq);
  }
  for (const sequence of sequences.sort((a, b) => a - b))
    await manager.streams.deleteMessage(blobStream, sequence, false).catch(unlessRemoved);
  return sequences.length > 0;
}

/** Another replica may be removing the same blob, or a writer replacing it. */
const unlessRemoved = ignoringRefusal(refusals.noMessage, refusals.noSequence, refusals.cannotDelete);
