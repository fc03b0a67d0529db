import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { type Variants, VariantsSchema } from "../../proto/gen/spokework/v1/variant_pb.js";
import { at, hasCode } from "../../shared/base/errors.js";
import { manifestFromBytes } from "../../shared/validation/normalize-manifest.js";
import { decodeVariants, encodeVariants, type VariantSet } from "../../shared/workset/variants.js";
import type { Blobs } from "../store/blobs.js";

// All variants of a generation are one blob, so a record names them with one digest however many clusters there are.

export interface PackedVariants {
  digest: string;
  /** Runs `commit` with the blob in the store. */
  keep<Result>(blobs: Blobs, commit: () => Promise<Result>): Promise<Result>;
}

export function packVariants(set: VariantSet): PackedVariants {
  const bytes = toBinary(VariantsSchema, encodeVariants(set));
  const digest = createHash("sha256").update("variants ").update(bytes).digest("hex");
  return { digest, keep: async (blobs, commit) => blobs.keep(digest, await promisify(gzip)(bytes), commit) };
}

/** Checks variants that a caller has sent. */
export function checkedVariants(message: Variants): VariantSet {
  const manifests = message.manifests.map((bytes, index) =>
    at(`variants.manifests[${index}]`, () => manifestFromBytes(bytes).bytes),
  );
  return decodeVariants({ ...message, manifests });
}

export async function loadVariants(blobs: Blobs, digest: string): Promise<Variants> {
  return fromBinary(VariantsSchema, await promisify(gunzip)(await blobs.get(digest)));
}

/** For content that applying again can replace. */
export function unlessLost<Result>(loading: Promise<Result>): Promise<Result | undefined> {
  return loading.catch((error: unknown) => (hasCode(error, "DataLoss") ? undefined : Promise.reject(error)));
}
