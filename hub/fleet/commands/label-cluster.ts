import type { LabelClusterRequest } from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import { labelKeyProblem, labelsProblem } from "../../../shared/work/names.js";
import { decodeValues } from "../../../shared/workset/cluster-values.js";
import type { ClusterInputs } from "../../../shared/workset/substitution.js";
import { clusterStepInput, configureStep } from "../../clusters/labels-and-pause.js";
import { requireCluster } from "../../clusters/register.js";
import { labelsOf } from "../../index/entries.js";
import type { Fleet } from "../controller/controller.js";
import { lossesToLabels, refuseLosses } from "../removal/object-removal.js";
import { reviewLabels } from "../removal/work-removal.js";

/** Sets and removes labels, unless that would remove works or objects without permission. Returns the outcome. */
export async function labelCluster(
  fleet: Fleet,
  { cluster: name, set, remove, allowRemoval }: LabelClusterRequest,
  author: string,
): Promise<string> {
  const { state } = fleet;
  const keyFault = remove.map(labelKeyProblem).find(Boolean);
  if (keyFault) throw badInput(`remove: ${keyFault}`);
  let outcome = "";
  await state.store.catchUp();
  function relabelled(): ClusterInputs {
    const cluster = requireCluster(state, name);
    const kept = Object.entries(labelsOf(cluster)).filter(([key]) => !remove.includes(key));
    const labels = { ...Object.fromEntries(kept), ...set };
    const fault = labelsProblem(labels);
    if (fault) throw badInput(`set: ${fault}`);
    return { name, labels, values: decodeValues(cluster.record) };
  }
  if (!allowRemoval) refuseLosses(await lossesToLabels(fleet, relabelled()));
  await state.clusters.update(name, () => {
    const { record } = requireCluster(state, name);
    const next = configureStep(clusterStepInput(state, name, record, author), relabelled().labels);
    outcome = next ? "configured" : "unchanged";
    return next && reviewLabels(fleet, name, next, allowRemoval);
  });
  return outcome;
}
