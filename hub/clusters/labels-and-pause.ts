import { isDeepStrictEqual } from "node:util";
import { create } from "@bufbuild/protobuf";
import type { ClusterSpec } from "../../proto/gen/spokework/v1/cluster_pb.js";
import { ClusterPolicySchema } from "../../proto/gen/spokework/v1/head_pb.js";
import type { ClusterRecord, HeldPolicy } from "../../proto/gen/spokework/v1/store_pb.js";
import { sameStamp, supersedes } from "../../shared/work/stamp.js";
import type { HubState } from "../index/hub-state.js";
import { nextPause } from "../model/next-pause.js";
import { nextStamp, type Writer } from "../model/next-stamp.js";

/** What a write to a cluster is decided on. Each step returns the next record, or undefined for no write. */
export interface ClusterStepInput extends Writer {
  record: ClusterRecord;
  held: HeldPolicy | undefined;
}

export function clusterStepInput(
  state: HubState,
  name: string,
  record: ClusterRecord,
  author: string,
): ClusterStepInput {
  return { record, author, epoch: state.store.epoch, now: Date.now(), held: state.presence.get(name)?.held };
}

/** Without a spec, it sets the labels alone. */
export function configureStep(
  input: ClusterStepInput,
  labels: Record<string, string>,
  spec?: Pick<ClusterSpec, "values" | "jsonValues" | "syncWindows">,
): ClusterRecord | undefined {
  const { record, held, epoch } = input;
  const policy = record.policy ?? create(ClusterPolicySchema);
  const { values, jsonValues } = spec ?? record;
  const { syncWindows } = spec ?? policy;
  const isUpToDate =
    // After a change of labels alone, the agent may still hold windows that the store has lost.
    (!spec || sameStamp(policy.windowsStamp, policy.specStamp)) &&
    (policy.specStamp?.epoch ?? epoch) === epoch &&
    !supersedes(held?.specStamp, policy.specStamp, epoch) &&
    isDeepStrictEqual(
      [labels, syncWindows, values, jsonValues],
      [policy.labels, policy.syncWindows, record.values, record.jsonValues],
    );
  if (isUpToDate) return undefined;
  const specStamp = nextStamp(input, policy.specStamp, held?.specStamp);
  const windowsStamp = spec ? specStamp : policy.windowsStamp;
  return {
    ...record,
    values,
    jsonValues,
    policy: { ...policy, labels, syncWindows, specStamp, windowsStamp },
  };
}

/** Pauses with a reason, which may be empty, and resumes without one. */
export function pauseClusterStep(
  input: ClusterStepInput,
  reason: string | undefined,
): ClusterRecord | undefined {
  const policy = input.record.policy ?? create(ClusterPolicySchema);
  const register = nextPause(input, policy, input.held?.pauseStamp, reason);
  return register && { ...input.record, policy: { ...policy, ...register } };
}
