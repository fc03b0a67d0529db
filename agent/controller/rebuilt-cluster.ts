import pLimit from "p-limit";
import type { ResourceMeta } from "../../proto/gen/spokework/v1/status_pb.js";
import { SpokeworkError } from "../../shared/base/errors.js";
import { hooksOf } from "../../shared/work/hooks.js";
import { read } from "../execute/execute.js";
import { requestsPerWork } from "../execute/gate.js";
import { isContainer } from "../plan/hooks/stages.js";
import { isOtherCluster } from "../state/once-records.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";

// The hub's memory of a work may be from a cluster that has since been rebuilt. If nothing of the work is here, it is
// a new install. If something is, as after a restore from a backup, install hooks could overwrite what was restored.

/** Whether the work's state may be another cluster's, and the work has an order that a new install must keep. */
export function mayNeedReinstall({ clusterUids }: Context, { desired, inventory }: Work): boolean {
  const { once, entries } = inventory;
  const spec = desired.newest?.spec;
  if (!spec || !once.historyLost || !isOtherCluster(once.clusterUids, clusterUids)) return false;
  return (
    spec.dependsOn.length > 0 ||
    hooksOf(spec).length > 0 ||
    [...entries.values()].some(({ wave }) => wave !== 0)
  );
}

/** The objects that only this work would have brought here. */
function ownObjects({ works }: Context, { name, inventory }: Work): ResourceMeta[] {
  return [...inventory.entries].flatMap(([key, { owned, resourceMeta: address }]) =>
    owned && address && !isContainer({ address }) && works.sharers(name, key).length === 0 ? address : [],
  );
}

async function areAllAbsent({ gate }: Context, objects: readonly ResourceMeta[]): Promise<boolean> {
  // As the agent, because the work's executor may not exist yet.
  const send = gate.sender(undefined, () => false);
  const results = await pLimit(requestsPerWork).map(objects, (address) => read(send, address));
  if (results.some((result) => result.is === "seen" && result.response)) return false;
  const errors = results.flatMap((result) => (result.is === "failed" ? result.error : []));
  const passing = errors.find(({ cause }) => cause.case === "unavailable");
  if (passing) throw new SpokeworkError("Unavailable", passing.message);
  return errors.every(({ cause }) => cause.case === "kindNotServed" || cause.case === "namespaceUnavailable");
}

/** Starts the work as on a new cluster, with its dependencies, install hooks and waves, if nothing of it is here. */
export async function reinstallIfGone(context: Context, work: Work): Promise<void> {
  const { name, desired, inventory, observed } = work;
  const objects = ownObjects(context, work);
  if (objects.length === 0 || !(await areAllAbsent(context, objects))) return;
  context.log.info({ work: name }, "nothing of this work is on this cluster, so it starts as a new install");
  // Creating these objects is no repair, which would wait for no wave.
  for (const [key, entry] of inventory.entries) inventory.set(key, { ...entry, lastApply: undefined });
  inventory.once.forgetHooksBut([]);
  inventory.once.bindToCluster(context.clusterUids, () => false);
  desired.reinstall(context.clusterUids.join());
  observed.reinstalled = true;
}
