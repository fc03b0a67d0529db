import { objectName } from "../../client/calls/errors.js";
import type { Cluster } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { Condition, ManifestStatus, ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { findCondition } from "../../shared/work/condition.js";
import { errorType } from "../../shared/work/resource-error.js";
import type { Commands } from "../output/command-lines.js";
import { type AdviceContext, kubectlRemedy } from "./advice.js";
import { errorAdvice } from "./error-advice.js";
import type { Finding } from "./finding.js";
import { uidChangedFindings } from "./uid-changed.js";
import { waitRemedies } from "./wait-advice.js";

/** Reasons of a work's Applied condition that are not merely those of its objects. */
const ofWholeWork = [
  "ClusterOutOfTouch",
  "HubBehind",
  "Unclaimed",
  "Pending",
  "BlockedBySyncWindow",
  "Deleting",
  "StateLost",
  "WaitingForDependency",
  "WaitingForHook",
];
const objectPauses = ["ObjectPaused", "ManifestPaused"];

function subjectOf({ work, object }: AdviceContext): string {
  return object ? objectName(object) : `work ${work.name}`;
}

function errorFinding(error: ResourceError, context: AdviceContext): Finding {
  const { facts, remedies } = errorAdvice(error, context);
  return {
    subject: subjectOf(context),
    reason: errorType(error),
    failed: true,
    facts: [error.message, ...facts.filter((fact) => !error.message.includes(fact))],
    remedies,
  };
}

function waitFinding(
  { reason, message }: Pick<Condition, "reason" | "message">,
  context: AdviceContext,
  cluster: Cluster,
): Finding {
  const remedies = waitRemedies(reason, context, cluster);
  return { subject: subjectOf(context), reason, failed: false, facts: [message], remedies };
}

function objectFindings(
  { conditions, error }: ManifestStatus,
  context: AdviceContext,
  cluster: Cluster,
): Finding[] {
  // The work already forces its fields, so the usual remedies for a conflict would be wrong.
  const contested = conditions.some(({ reason }) => reason === "Contested");
  const contestedAdvice = contested && {
    reason: "Contested",
    remedies: waitRemedies("Contested", context, cluster),
  };
  const findings = error ? [{ ...errorFinding(error, context), ...contestedAdvice }] : [];
  const paused = findCondition(conditions, "Paused");
  const ownPause = paused?.status === "True" && objectPauses.includes(paused.reason);
  if (ownPause) findings.push(waitFinding(paused, context, cluster));

  const applied = findCondition(conditions, "Applied");
  const ready = findCondition(conditions, "Ready");
  const appliedOnce = conditions.find(({ reason }) => reason === "AppliedOnce");
  if (appliedOnce) findings.push(waitFinding(appliedOnce, context, cluster));
  if (applied && applied.status !== "True") {
    const shown =
      findings.some(({ reason }) => reason === applied.reason) || (ownPause && applied.reason === "Paused");
    if (!shown) findings.push(waitFinding(applied, context, cluster));
  } else if (ready && ready.status !== "True" && ready.reason !== appliedOnce?.reason) {
    const remedies = kubectlRemedy(context, "Look closer", "describe");
    findings.push({ ...waitFinding(ready, context, cluster), failed: ready.reason === "Failed", remedies });
  }
  if (ready?.reason === "WaitingForConsumer") findings.push(waitFinding(ready, context, cluster));
  const feedback = findCondition(conditions, "StatusFeedbackSynced");
  if (feedback?.status === "False") {
    findings.push({
      ...waitFinding(feedback, context, cluster),
      remedies: [["Correct the feedback rule, and apply again"]],
    });
  }
  return findings;
}

/** Everything that fails or waits: the work's own matters, then failed objects, then waiting ones. */
export function findingsOf(work: Work, cluster: Cluster, commands: Commands): Finding[] {
  const context = { work, commands };
  const { conditions, error, resourceStatus } = work.status ?? {};
  const findings = error ? [errorFinding(error, context)] : [];
  const applied = findCondition(conditions, "Applied");
  if (applied && ofWholeWork.includes(applied.reason)) findings.push(waitFinding(applied, context, cluster));
  const ready = findCondition(conditions, "Ready");
  if (applied?.status === "True" && ready?.reason === "WaitingForHook")
    findings.push(waitFinding(ready, context, cluster));
  const paused = findCondition(conditions, "Paused");
  if (work.pause || cluster.pause || (paused?.status === "True" && !objectPauses.includes(paused.reason))) {
    findings.push(waitFinding({ reason: "Paused", message: paused?.message ?? "" }, context, cluster));
  }
  findings.push(...uidChangedFindings(work, commands));

  const shown = new Set(findings.map(({ reason }) => reason));
  // The objects of a generation that has not started all wait for what the work's own finding names.
  const notStarted = ({ conditions }: ManifestStatus): boolean =>
    ["WaitingForDependency", "WaitingForHook"].includes(findCondition(conditions, "Applied")?.reason ?? "");
  const ofObjects = (resourceStatus?.manifests ?? [])
    .filter((status) => findings.length === 0 || !notStarted(status))
    .flatMap((status) => objectFindings(status, { ...context, object: status.resourceMeta }, cluster))
    // The remedy for a reason that blocks the whole work is shown once, not again for each object.
    .map((finding) =>
      shown.has(finding.reason) && !finding.failed ? { ...finding, remedies: [] } : finding,
    );
  return [...findings, ...ofObjects.sort((a, b) => Number(b.failed) - Number(a.failed))];
}
