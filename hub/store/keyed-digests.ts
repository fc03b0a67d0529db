import { createHmac } from "node:crypto";
import { LRUCache } from "lru-cache";
import { deriveKey } from "../../shared/delivery/seal.js";

/** A plain digest of a spec would confirm a guess at its Secret values, so only agents get plain digests. */
export interface DigestKeys {
  /** The digest as operators see it: equal for equal content, and of no use without the hub's secret. */
  keyed(digest: string): string;
  /** The key for the digests that agents write on objects. */
  markKey: Uint8Array;
}

/**
 * The marks on clusters are the evidence that an object has run, so their key stays the first secret's through
 * every rotation. Each agent has that key anyway.
 */
export function digestKeys(secret: Uint8Array, firstSecret: Uint8Array): DigestKeys {
  const key = deriveKey(secret, "digests");
  // A list has the same few digests on many clusters.
  const recent = new LRUCache<string, string>({
    max: 2000,
    memoMethod: (digest) => createHmac("sha256", key).update(digest).digest("hex"),
  });
  return {
    keyed: (digest) => digest && recent.memo(digest),
    markKey: deriveKey(firstSecret, "marks").subarray(0, 16),
  };
}
