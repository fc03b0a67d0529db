import { create, equals } from "@bufbuild/protobuf";
import { type WorkSetSpec, WorkSetSpecSchema } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { Signature } from "../../../proto/gen/spokework/v1/head_pb.js";
import { type LabelSelector, LabelSelectorSchema } from "../../../proto/gen/spokework/v1/spec_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import { normalizeWorkSetSpec } from "../../../shared/workset/normalize.js";

/** Without its team, which the WorkSet's record holds and no generation does. */
export async function normalized(spec: WorkSetSpec | undefined): Promise<WorkSetSpec> {
  return { ...(await normalizeWorkSetSpec(spec ?? create(WorkSetSpecSchema))), team: undefined };
}

/**
 * The hub has no key to verify a signature, but it can refuse one for another selector, which no agent would
 * accept.
 */
export function checkSignedSelector(
  signature: Signature | undefined,
  selector: LabelSelector | undefined,
): void {
  const signed = signature?.clusterSelector;
  if (signature && !(signed && selector && equals(LabelSelectorSchema, signed, selector))) {
    throw badInput("signature.clusterSelector must be the WorkSet's selector");
  }
}
