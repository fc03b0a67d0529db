import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { create, toBinary, toJson } from "@bufbuild/protobuf";
import { type WorkSetSpec, WorkSetSpecSchema } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import {
  type WorkSetRevision,
  WorkSetRevisionSchema,
} from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { Signature } from "../../../proto/gen/spokework/v1/head_pb.js";
import { canonicalJson } from "../../../shared/base/json.js";
import { specDigest } from "../../../shared/work/bundle.js";
import { dependenciesIn } from "../../../shared/work/dependencies.js";
import { keepDigest } from "../../../shared/work/outline.js";
import { templateOf, varies } from "../../../shared/workset/render.js";

function digestOf(spec: WorkSetSpec): string {
  const rest = canonicalJson(toJson(WorkSetSpecSchema, { ...spec, template: undefined }));
  return createHash("sha256")
    .update(`workset ${specDigest(templateOf(spec))} ${rest}`)
    .digest("hex");
}

/** The entry for a normalised spec in the WorkSet's record. The spec itself is stored as a blob. */
export function revisionOf(
  spec: WorkSetSpec,
  reads: string[],
  signature: Signature | undefined,
): WorkSetRevision {
  const template = templateOf(spec);
  const { source, managedNamespaceMetadata, workload } = template;
  const { clusterSelector, rollout, substitute } = spec;
  const made = {
    ...spec,
    clusterSelector: undefined,
    rollout: undefined,
    template: { ...template, source: undefined },
  };
  return create(WorkSetRevisionSchema, {
    generation: {
      digest: digestOf(spec),
      source,
      managedNamespaceMetadata,
      signature,
      objects: workload?.manifests.length,
    },
    templateDigest: digestOf(made),
    keepDigest: keepDigest(template),
    dependsOn: dependenciesIn(template),
    reads: { references: reads },
    sourceDigest: spec.rendered?.digest,
    sourceDescriptions: spec.rendered?.descriptions,
    ...{ clusterSelector, rollout, substitute, varies: varies(spec) },
  });
}

export function packSpec(spec: WorkSetSpec): Promise<Uint8Array> {
  return promisify(gzip)(toBinary(WorkSetSpecSchema, spec));
}
