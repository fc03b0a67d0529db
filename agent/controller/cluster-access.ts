import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ClusterAccess } from "../execute/cluster-access.js";
import { type Address, objectKey } from "../kube/address.js";
import { orphanedBy } from "../model/keep.js";
import type { Context } from "./context.js";

/** The cluster for a work's steps. A write is sent only while `open` says so. */
export function accessFor(
  { gate, discovery, works }: Context,
  name: string,
  spec: WorkSpec | undefined,
  open: () => boolean,
  onSlow?: () => void,
): ClusterAccess {
  function isProtected(address: Address): boolean {
    const key = objectKey(address);
    const ours = works.holding(key).some((work) => work.name === name);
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
  };
}
