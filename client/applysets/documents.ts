import { createHash, type KeyObject } from "node:crypto";
import { create, toJson } from "@bufbuild/protobuf";
import { type ApplySetDocument, ApplySetDocumentSchema } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import {
  type ApplyClusterRequest,
  ApplyClusterRequestSchema,
} from "../../proto/gen/spokework/v1/cluster_pb.js";
import {
  type ApplyWorkSetRequest,
  ApplyWorkSetRequestSchema,
} from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { Fingerprint } from "../../proto/gen/spokework/v1/membership_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ApplyWorkRequest } from "../../proto/gen/spokework/v1/work_pb.js";
import { placed } from "../../shared/base/errors.js";
import { canonicalJson, type Json } from "../../shared/base/json.js";
import { specDigest } from "../../shared/work/bundle.js";
import { type DocumentName, documentTitle } from "../../shared/work/document-ref.js";
import { matchesSelector } from "../../shared/work/selector.js";
import { keyId } from "../../shared/work/signature.js";
import type { RenderedCluster } from "../../shared/workset/render.js";
import { unsetReferences, valuesDigest } from "../../shared/workset/substitution.js";
import type { WorkloadSource } from "../../shared/workset/workload-source.js";

export type ApplyRequest = ApplyClusterRequest | ApplyWorkRequest | ApplyWorkSetRequest;

/** One document of an apply set. Its request is normalised, unless it has a source to render. */
export interface SetDocument {
  request: ApplyRequest;
  source?: WorkloadSource;
  /** The chart of each of the source's releases. */
  charts?: readonly string[];
  /** For errors, such as `web.yaml:12`. */
  place?: string;
}

export function isCluster(request: ApplyRequest): request is ApplyClusterRequest {
  return request.$typeName === "spokework.v1.ApplyClusterRequest";
}

export function isWork(request: ApplyRequest): request is ApplyWorkRequest {
  return request.$typeName === "spokework.v1.ApplyWorkRequest";
}

export function isWorkSet(request: ApplyRequest): request is ApplyWorkSetRequest {
  return request.$typeName === "spokework.v1.ApplyWorkSetRequest";
}

export function nameOf(request: ApplyRequest): DocumentName {
  const { name } = request;
  if (isWork(request)) return { kind: "ManifestWork", cluster: request.cluster, name };
  return { kind: isCluster(request) ? "Cluster" : "WorkSet", cluster: "", name };
}

export function placeOf({ place, request }: SetDocument): string {
  return place ?? documentTitle(nameOf(request));
}

function digestOf(...parts: Json[]): string {
  return createHash("sha256").update(canonicalJson(parts)).digest("base64url");
}

/** Without the source, which names the commit, and without what the request says of other documents. */
function contentOf(request: ApplyRequest): Json {
  const ofSpec = (spec: WorkSpec | undefined): string =>
    spec ? specDigest({ ...spec, source: undefined }) : "";
  if (isCluster(request)) return toJson(ApplyClusterRequestSchema, { ...request, takeOver: false });
  if (isWork(request)) {
    const team = request.spec?.team;
    return [request.labels, request.annotations, ofSpec(request.spec), ...(team === undefined ? [] : [team])];
  }
  const spec = request.spec && { ...request.spec, template: undefined };
  return [
    toJson(ApplyWorkSetRequestSchema, { ...request, spec, takeOver: false, plannedDependencies: [] }),
    ofSpec(request.spec?.template),
  ];
}

/** The clusters that the document's source is rendered for. */
export function targetsOf(
  { request, source }: SetDocument,
  clusters: readonly RenderedCluster[],
): RenderedCluster[] {
  if (!source || isCluster(request)) return [];
  return clusters.filter(
    (cluster) =>
      (isWork(request)
        ? cluster.name === request.cluster
        : matchesSelector(request.spec?.clusterSelector, cluster.labels)) &&
      unsetReferences(source.references, cluster).length === 0 &&
      (!source.usesCapabilities || cluster.capabilitiesDigest),
  );
}

/** For a document that was rendered for only these clusters. It differs from the full one, so the next run tries again. */
export function partialFingerprint(fingerprint: Fingerprint, rendered: readonly string[]): Fingerprint {
  return { ...fingerprint, contextDigest: digestOf(fingerprint.contextDigest, rendered.toSorted()) };
}

/** A WorkSet's record holds one pair for each distinct input, so both halves are short. */
const shortened = (digest: string): string => digestOf(digest).slice(0, 8);

/** What the hub needs to plan a document. It reads the files that the clusters select, and renders nothing. */
export async function summarize(
  document: SetDocument,
  clusters: readonly RenderedCluster[],
  key: KeyObject | undefined,
): Promise<ApplySetDocument> {
  const { request, source, charts = [] } = document;
  const selectedFiles: Record<string, string> = {};
  // A Cluster is not signed, and applying it again would undo `label`.
  const context: Json[] = [key && !isCluster(request) ? keyId(key) : ""];
  for (const cluster of targetsOf(document, clusters)) {
    const { references, inputDigest, usesCapabilities } = source as WorkloadSource;
    const values = shortened(valuesDigest(references, cluster));
    selectedFiles[values] ??= shortened(
      await inputDigest
        .call(source, cluster)
        .catch((error: unknown) => Promise.reject(placed(`${placeOf(document)}: on ${cluster.name}`, error))),
    );
    // A signature covers the overrides too, which may read any label or value.
    const signed = key ? [cluster.labels, cluster.values] : [];
    context.push([cluster.name, values, (usesCapabilities && cluster.capabilitiesDigest) || "", ...signed]);
  }
  return create(ApplySetDocumentSchema, {
    ref: nameOf(request),
    fingerprint: {
      digest: digestOf(contentOf(request), source?.digest ?? ""),
      selectedFiles,
      contextDigest: digestOf(context),
      releases: source?.releases.map(({ name, namespace }, index) => ({
        name,
        namespace,
        chart: charts[index],
      })),
    },
    ...(isCluster(request)
      ? { labels: request.labels, clusterSpec: request.spec }
      : { clusterSelector: isWork(request) ? undefined : request.spec?.clusterSelector }),
  });
}
