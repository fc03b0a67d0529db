import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { mayHoldSecret } from "../../shared/secrets/mask.js";

/**
 * Which rendered Secrets each credential has stored or been shown, as far as this replica remembers. Every apply of a
 * chart reads its stored render back, and an entry for each of those reads would push all others out of the log.
 */
export class SeenSecrets {
  readonly #seen = new LRUCache<string, true>({ max: 50_000 });

  /** Notes that the credential knows these manifests. Returns whether a Secret among them is new to it. */
  add(credential: string, manifests: readonly Uint8Array[]): boolean {
    const keys = manifests
      .filter(mayHoldSecret)
      .map((bytes) => hash("sha256", credential + hash("sha256", bytes)));
    const unseen = keys.filter((key) => !this.#seen.get(key));
    for (const key of unseen) this.#seen.set(key, true);
    return unseen.length > 0;
  }
}
