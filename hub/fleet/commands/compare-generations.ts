import { isDeepStrictEqual } from "node:util";
import { toJson } from "@bufbuild/protobuf";
import { RolloutSchema } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSetRecord, WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { LabelSelectorSchema } from "../../../proto/gen/spokework/v1/spec_pb.js";
import type { VariantSet, VariantTarget } from "../../../shared/workset/variants.js";
import { inputsOf } from "../../index/entries.js";
import { unlessLost } from "../../works/stored-variants.js";
import type { Fleet } from "../controller/controller.js";
import { type AddedVariants, addVariants } from "../generations/add-variants.js";
import { entryOf, rolledBackRevision } from "../generations/history.js";

/** The parts that make two generations equal. The source is not one of them. */
function contentOf({ templateDigest, clusterSelector, rollout, generation }: WorkSetRevision): unknown {
  return [
    templateDigest,
    clusterSelector && toJson(LabelSelectorSchema, clusterSelector),
    rollout && toJson(RolloutSchema, rollout),
    generation?.signature?.keyId,
  ];
}

/** How an apply compares with the stored generations. That takes their blobs, so it is done before the write. */
export interface Comparison {
  /** The `versionOf` the record that was compared. */
  version: string;
  /** The newest generation has the same content, and its variants contradict none that were given. */
  equalsNewest: boolean;
  /** The same goes for the generation that was just rolled back automatically. */
  equalsRolledBack: boolean;
  /** The variants to store. */
  variants?: VariantSet;
  /** The clusters that the newest generation can serve only with these variants. */
  served: string[];
}

export function versionOf(record: WorkSetRecord | undefined): string {
  const newest = record?.goneAt ? undefined : record?.revisions.at(-1)?.generation;
  return newest ? `${record?.uid} ${newest.generation} ${newest.variantsDigest}` : "";
}

export async function compareWithStored(
  { state, renderCache }: Fleet,
  stored: WorkSetRecord | undefined,
  revision: WorkSetRevision,
  given: VariantSet | undefined,
): Promise<Comparison> {
  const record = stored?.goneAt ? undefined : stored;
  function targetOf(name: string): VariantTarget {
    const cluster = state.index.clusters.get(name);
    return cluster && record ? inputsOf(cluster, record.name) : { name };
  }
  async function addedTo(other: WorkSetRevision | undefined): Promise<Partial<AddedVariants> | undefined> {
    if (!other || !isDeepStrictEqual(contentOf(other), contentOf(revision))) return undefined;
    if (!given) return {};
    const variants = (await unlessLost(renderCache.load(entryOf(other))))?.variants;
    return variants && addVariants(variants, given, targetOf);
  }
  const added = await addedTo(record?.revisions.at(-1));
  return {
    version: versionOf(stored),
    equalsNewest: added !== undefined,
    equalsRolledBack: !added && (await addedTo(record && rolledBackRevision(record))) !== undefined,
    variants: added?.set ?? given,
    served: added?.served ?? [],
  };
}
