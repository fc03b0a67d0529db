import type { WorkReport } from "../../proto/gen/spokework/v1/report_pb.js";
import type { HelmRelease } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { Condition, ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { condition, isTrue } from "../../shared/work/condition.js";
import { errorType } from "../../shared/work/resource-error.js";
import { objectPath } from "../kube/address.js";
import { apiError } from "../kube/api-error.js";
import type { KubeClient } from "../kube/client.js";
import { listReleaseRecords, recordAddress, retiredOwner } from "../kube/helm-releases.js";
import { acceptMetadata, nameOf } from "../kube/metadata.js";
import { succeeded } from "../kube/response.js";
import type { Hold } from "../plan/decision.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";
import type { WorkPlan } from "./plan-work.js";
import { isCurrent } from "./run-steps.js";
import { reachRefusal } from "./team-limits.js";

const retryMs = 10_000;

function failed(release: HelmRelease, error: ResourceError): Condition {
  const message = `Helm's record of the release ${release.name} cannot be retired: ${error.message}`;
  return condition("Applied", "False", errorType(error), message);
}

/** Relabels the records, so that Helm no longer finds them and nothing is lost. Returns what is in the way. */
async function retireRelease(
  send: KubeClient["send"],
  release: HelmRelease,
  hold: Hold | undefined,
): Promise<Condition | undefined> {
  const { records, failure } = await listReleaseRecords(send, release, acceptMetadata("list"));
  if (failure) return failed(release, apiError(failure, recordAddress(release, "")));
  if (hold && records.length > 0) return condition("Applied", "Unknown", hold.reason, hold.message);
  for (const record of records) {
    const address = recordAddress(release, nameOf(record));
    const response = await send({
      method: "PATCH",
      path: objectPath(address),
      headers: { ...acceptMetadata("object"), "content-type": "application/merge-patch+json" },
      body: { metadata: { labels: { owner: retiredOwner } } },
    });
    if (!succeeded(response) && response.code !== 404) return failed(release, apiError(response, address));
  }
  return undefined;
}

/**
 * Once all objects are applied, retires the Helm releases that the work adopts. Until that is done the report is
 * not Applied, because `helm uninstall` would still delete the objects.
 */
export async function retireReleases(
  context: Context,
  work: Work,
  plan: WorkPlan,
  report: WorkReport,
): Promise<void> {
  const { desired, observed } = work;
  const { spec } = desired;
  const conditions = report.status?.conditions ?? [];
  observed.retireAgainAt = undefined;
  if (!spec?.adoptReleases.length || observed.retiredFor === spec || !isTrue(conditions, "Applied")) return;
  const send = context.gate.sender(spec, () => isCurrent(context, work, plan));
  for (const release of spec.adoptReleases) {
    const refusal = reachRefusal(context, work, recordAddress(release, ""));
    const obstacle = refusal ? failed(release, refusal) : await retireRelease(send, release, plan.input.hold);
    if (!obstacle) continue;
    conditions[conditions.findIndex(({ type }) => type === "Applied")] = obstacle;
    // The end of a hold starts a pass by itself.
    if (obstacle.status === "False") observed.retireAgainAt = context.now() + retryMs;
    return;
  }
  observed.retiredFor = spec;
}
