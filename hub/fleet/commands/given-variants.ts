import type { WorkSetSpec } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { Variants } from "../../../proto/gen/spokework/v1/variant_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import type { VariantSet } from "../../../shared/workset/variants.js";
import { checkedVariants } from "../../works/stored-variants.js";
import type { Fleet } from "../controller/controller.js";
import { entryOf } from "../generations/history.js";

/** The variants that go with a caller's spec: those that it has sent, or else those of the newest generation. */
export async function givenVariants(
  { workSets, renderCache }: Fleet,
  name: string,
  { rendered }: WorkSetSpec,
  sent: Variants | undefined,
): Promise<VariantSet | undefined> {
  if (!rendered) {
    if (sent) throw badInput("variants need spec.rendered");
    return undefined;
  }
  if (!rendered.digest) throw badInput("spec.rendered.digest is hidden; get the WorkSet with --show-secrets");
  if (sent) return checkedVariants(sent);
  const record = workSets.get(name);
  const newest = record?.goneAt ? undefined : record?.revisions.at(-1);
  if (newest?.sourceDigest !== rendered.digest) {
    throw badInput(
      "spec.rendered stands for variants that the newest generation does not have; apply the document with workload.from",
    );
  }
  return (await renderCache.load(entryOf(newest))).variants;
}
