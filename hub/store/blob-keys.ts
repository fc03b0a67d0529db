import { SpokeworkError } from "../../shared/base/errors.js";
import { deriveKey, seal, unseal } from "../../shared/delivery/seal.js";
import type { SealedPart } from "./blob-parts.js";
import type { StoreSecret } from "./streams.js";

/** How blobs are stored under one secret. */
export interface BlobKey {
  key: Uint8Array;
  /**
   * What the names of a blob's parts start with. Each rotation has its own, as blobs are written without
   * compare-and-swap: a late write under the previous secret must not replace the new copy.
   */
  nameOf(digest: string): string;
}

export function blobKey({ secret, rotation }: StoreSecret): BlobKey {
  return {
    key: deriveKey(secret, "blobs"),
    nameOf: (digest) => (rotation > 0 ? `${digest}.r${rotation}` : digest),
  };
}

/** The rotation whose secret has sealed the part of this name. */
export function rotationOfPart(name: string): number {
  return Number(/^[^.]+\.r(\d+)\./.exec(name)?.[1] ?? 0);
}

export function resealPart({ name, sealed }: SealedPart, from: BlobKey, to: BlobKey): SealedPart {
  const plain = unseal(from.key, name, sealed);
  if (!plain) throw new SpokeworkError("DataLoss", "a part of a blob is damaged");
  const [digest = ""] = name.split(".");
  const renamed = to.nameOf(digest) + name.slice(from.nameOf(digest).length);
  return { name: renamed, sealed: seal(to.key, renamed, plain) };
}
