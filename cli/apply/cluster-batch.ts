import { create } from "@bufbuild/protobuf";
import { forEach } from "../../client/calls/for-each.js";
import {
  type ApplyClusterRequest,
  type Cluster,
  ClusterSchema,
} from "../../proto/gen/spokework/v1/cluster_pb.js";
import { hasCode } from "../../shared/base/errors.js";
import type { Json } from "../../shared/base/json.js";
import { clusterDocument } from "../../source/document/write.js";
import { plain } from "../output/plain.js";
import { print, printWarning } from "../output/print.js";
import { type Batch, type BatchContext, type Difference, storeEach } from "./batch.js";
import { formatDiff } from "./format-preview.js";
import { isPlanned, workSetDifference } from "./workset-batch.js";

/** The part of a cluster that its document sets. */
function applied({ name, labels, spec }: Pick<Cluster, "name" | "labels" | "spec">): Json {
  const { status: _status, ...document } = clusterDocument(
    create(ClusterSchema, { name, labels, spec: spec ?? {} }),
  );
  return document;
}

export function clusterBatch(context: BatchContext): Batch {
  const { client, requests } = context;
  const { allowRemoval = false } = context.flags;
  const { clusters } = requests;

  async function* worksDiff({ name, labels, spec }: ApplyClusterRequest): AsyncIterable<Difference> {
    // The diff of a WorkSet in the same input shows its own works.
    const except = requests.workSets.map((workSet) => workSet.name);
    try {
      for await (const { workSet, answer } of client.api.fleet.previewCluster({ name, labels, spec, except }))
        if (answer && !isPlanned(answer, context)) yield workSetDifference(workSet, [name], answer);
    } catch (error) {
      // A viewer may still compare the documents.
      if (!hasCode(error, "PermissionDenied")) throw error;
      printWarning(`cluster/${name}: the effect on its works is not shown: ${error.message}`);
    }
  }

  return {
    check: () =>
      forEach(clusters, (request) => client.clusters.apply({ ...request, allowRemoval, validateOnly: true })),
    store: () =>
      storeEach(
        clusters,
        ({ name }) => `cluster/${name}`,
        async (request) => {
          const { outcome } = await client.clusters.apply({ ...request, allowRemoval });
          print(plain(`cluster/${request.name} ${outcome}`));
        },
      ),
    async *diff() {
      for (const request of clusters) {
        const live = await client.clusters.get(request.name).catch((error: unknown) => {
          if (!hasCode(error, "NotFound")) throw error;
        });
        const text = formatDiff(
          `Cluster ${request.name}`,
          live ? applied(live) : undefined,
          applied(request),
        );
        const change = live ? (text ? "to update" : "unchanged") : "to create";
        yield { text, summary: `cluster/${request.name}: ${change}`, errors: [] };
        if (live && text) yield* worksDiff(request);
      }
    },
  };
}
