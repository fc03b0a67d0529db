import type { Capabilities } from "../../proto/gen/spokework/v1/variant_pb.js";
import type { JsonObject } from "../base/json.js";
import type { Release } from "../work/helm-release.js";
import type { ClusterInputs } from "./substitution.js";

/** Something that a client renders to manifests for each cluster, such as the `workload.from` of a document. */
export interface WorkloadSource {
  /** Covers all input that is the same for every cluster. It must not depend on the machine, the time or the commit. */
  digest: string;
  /** One line for each part, which every viewer can read. */
  descriptions: string[];
  /** The placeholders that it has, such as `cluster.values.replicas`. */
  references: string[];
  usesCapabilities: boolean;
  /** The Helm releases that it stands for. A name may have placeholders. */
  releases: Release[];
  /** Covers the values and the content of the files that the placeholders select. Equal digests share a render. */
  inputDigest(cluster: ClusterInputs): Promise<string>;
  render(target: RenderTarget): Promise<RenderResult>;
}

/** An object that a release's chart asks for by name. */
export interface WantedObject {
  release: Release;
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
}

export interface RenderTarget {
  /** It has a value for every reference. */
  cluster: ClusterInputs;
  /** Present if the source uses capabilities. */
  capabilities: Capabilities | undefined;
  /**
   * What `lookup` may find: the work's previous generation as it was written, and the releases that it adopts. An
   * object that no record of the release lists is among them only once it has been wanted.
   */
  objects(wanted?: WantedObject): Promise<JsonObject[]>;
  signal?: AbortSignal;
}

export interface RenderResult {
  /** One object each, as JSON. */
  manifests: Uint8Array[];
  /** It generated values or called `lookup`, so no other cluster may get it. */
  perCluster: boolean;
  /** The indexes of the manifests that differ from run to run. */
  generated: number[];
  warnings: string[];
}
