import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { WorkRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import { ignoring } from "../../shared/base/errors.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import type { Blobs } from "../store/blobs.js";
import { intern } from "./interning.js";
import { imagesOf } from "./manifest-images.js";

// A work's record holds only a short digest of its list of images. Bundles often differ from cluster to cluster, but
// their lists seldom do, so a search reads one bundle for each distinct list.

/** A hub of 0.1.0 carries unknown fields over to a new spec, so the stored value says which spec it is about. */
const specCharacters = 8;

export function imagesDigest(specDigest: string, images: readonly string[]): string {
  return specDigest.slice(0, specCharacters) + hash("sha256", images.join(" "), "base64url").slice(0, 16);
}

/** Equal for works with equal images. It is the bundle's digest where the record has no digest of the list. */
export function imagesKeyOf({ head, imagesDigest: stored }: WorkRecord): string {
  const digest = head?.digest ?? "";
  const isCurrent = digest !== "" && stored.startsWith(digest.slice(0, specCharacters));
  return isCurrent ? stored.slice(specCharacters) : digest;
}

export interface ImageLists {
  known(key: string): readonly string[] | undefined;
  /** Reads the list from a bundle that has it. Undefined if the store has lost that bundle. */
  read(key: string, bundleDigest: string): Promise<readonly string[] | undefined>;
}

export function openImageLists(blobs: Pick<Blobs, "get">): ImageLists {
  // Equal lists are shared, so this bounds the entries more than their bytes: about 200,000.
  const lists = new LRUCache<string, readonly string[]>({
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: (images) => 150 + 8 * images.length,
  });
  return {
    known: (key) => lists.get(key),
    async read(key, bundleDigest) {
      const spec = await blobs.get(bundleDigest).then(unpackBundle).catch(ignoring("DataLoss"));
      const images = spec && intern(imagesOf(spec));
      if (images) lists.set(key, images);
      return images;
    },
  };
}
