import type { NamespaceMetadata, Source, WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { packBundle, specDigest } from "../../shared/work/bundle.js";
import { dependenciesIn } from "../../shared/work/dependencies.js";
import { hooksOf } from "../../shared/work/hooks.js";
import { keepDigest } from "../../shared/work/outline.js";
import { imagesDigest } from "../index/image-lists.js";
import { imagesOf } from "../index/manifest-images.js";

/** A bundle, with the facts about it that a work's record keeps. */
export interface Content {
  digest: string;
  bundle: Uint8Array;
  /** The spec, if it is only being validated. The bundle is then empty. */
  unpacked?: WorkSpec;
  objects: number;
  keepDigest?: string;
  hasHooks?: boolean;
  dependsOn?: string[];
  imagesDigest?: string;
  source?: Source;
  managedNamespaceMetadata?: NamespaceMetadata;
  ttlSeconds?: number;
}

/** The spec must be normalised. */
export async function contentOf(spec: WorkSpec, packed?: Uint8Array): Promise<Content> {
  const digest = specDigest(spec);
  return {
    digest,
    bundle: packed ?? (await packBundle(spec)),
    unpacked: packed?.length === 0 ? spec : undefined,
    objects: spec.workload?.manifests.length ?? 0,
    keepDigest: keepDigest(spec),
    hasHooks: hooksOf(spec).length > 0,
    dependsOn: dependenciesIn(spec),
    imagesDigest: imagesDigest(digest, imagesOf(spec)),
    source: spec.source,
    managedNamespaceMetadata: spec.managedNamespaceMetadata,
    ttlSeconds: spec.deleteOption?.ttlSecondsAfterFinished,
  };
}
