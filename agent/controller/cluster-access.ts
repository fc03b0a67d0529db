import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ClusterAccess } from "../execute/cluster-access.js";
import { type Address, objectKey } from "../kube/address.js";
import { orphanedBy } from "../model/keep.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";
import { isOutsideTeam } from "./team-limits.js";

/** The cluster for a work's steps. A write is sent only while `open` says so. */
export function accessFor(
  context: Context,
  work: Work,
  spec: WorkSpec | undefined,
  open: () => boolean,
  onSlow?: () => void,
): ClusterAccess {
  const { gate, discovery, works } = context;
  const { name } = work;
  function isProtected(address: Address): boolean {
    const key = objectKey(address);
    const ours = works.holding(key).some((holder) => holder.name === name);
    return ours || orphanedBy(spec, address) || works.pauses(key) || works.keeps(key);
  }
  return {
    work: name,
    send: gate.sender(spec, open, onSlow),
    readAsAgent: gate.sender(undefined, () => false, onSlow),
    discovery,
    dryRun: false,
    isPaused: (address) => works.pauses(objectKey(address)),
    isProtected,
    isOutsideTeam: (address) => isOutsideTeam(context, work, address),
  };
}
