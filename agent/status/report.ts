import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type WorkReport, WorkReportSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import type { Condition, ManifestStatus, ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { condition, findCondition } from "../../shared/work/condition.js";
import { errorType } from "../../shared/work/resource-error.js";
import { describeObject } from "../kube/address.js";
import { unavailable } from "../kube/api-error.js";
import { isAt } from "../model/operation.js";
import { type Decision, type Hold, isBusy, waitsFor } from "../plan/decision.js";
import type { PauseNotice } from "../plan/pause-and-windows.js";
import { countsAsReady, ranAndIsGone } from "../plan/readiness.js";
import type { Work } from "../state/work.js";
import {
  hookStatuses,
  type Obstacle,
  type OperationView,
  obstacleOf,
  waitingObjects,
  withObstacle,
} from "./hooks.js";
import { ownedCondition, withLeftInPlace } from "./left-behind.js";
import { memoryOf } from "./memory.js";
import { objectStatuses } from "./object-status.js";

interface ReportInput {
  decisions: readonly Decision[];
  hooks?: OperationView;
  hold?: Hold;
  /** The pause on the work or its cluster, once it is stored and no write is in flight. */
  pause?: PauseNotice;
}

interface Row {
  decision: Decision;
  status: ManifestStatus;
}

const ownTypes = ["Applied", "Available", "Ready", "Paused", "StatusFeedbackSynced"];

/** The work's condition from its objects': that of the first that is False, else of one that is Unknown. */
function sumUp(type: string, rows: readonly Row[], fine: string): Condition {
  const lacking = rows.flatMap(({ status }) => {
    const found = findCondition(status.conditions, type);
    return found?.status === "True"
      ? []
      : { status, found: found ?? condition(type, "Unknown", "NotObserved") };
  });
  const isSpecific = ({ reason }: Condition): boolean =>
    !/^(Progressing|NotObserved|WaitingFor.*)$/.test(reason);
  // An object whose wave has not started is not Ready only because of another, which is the one to name.
  const causes = lacking.filter(
    ({ status }) =>
      type !== "Ready" || findCondition(status.conditions, "Applied")?.reason !== "WaitingForWave",
  );
  const first =
    causes.find(({ found }) => found.reason === "Failed") ??
    causes.find(({ found }) => found.status === "False") ??
    causes.find(({ found }) => isSpecific(found)) ??
    causes.find(({ found }) => found.reason !== "Progressing") ??
    lacking[0];
  if (!first?.status.resourceMeta) return condition(type, "True", fine);
  const { reason, message } = first.found;
  const status = lacking.some(({ found }) => found.status === "False") ? "False" : "Unknown";
  const others = lacking.length > 1 ? ` (and ${lacking.length - 1} more)` : "";
  const text = `${describeObject(first.status.resourceMeta)}${message && `: ${message}`}${others}`;
  return condition(type, status, reason, text);
}

/** By the reason for which a prune waits: what ends the wait. Two WorkSets that swap objects must not wait for each other. */
const deferredPrunes = [
  ["WaitingForReady", "the pods that may use them are replaced"],
  ["WaitingForWorkSet", "another WorkSet takes them"],
  ["WaitingForApproval", "a held document is approved"],
] as const;

/** Prunes that wait for a rollout or an approval do not keep the work from being Applied, and its message counts them. */
function appliedCondition(rows: readonly Row[]): Condition {
  const due = rows.filter(({ decision }) => !deferredPrunes.some(([reason]) => waitsFor(decision, reason)));
  const applied = sumUp("Applied", due, "Applied");
  const [, until] =
    deferredPrunes.find(([reason]) => rows.some(({ decision }) => waitsFor(decision, reason))) ?? [];
  if (applied.status !== "True" || !until) return applied;
  const message = `dropped objects that stay until ${until}: ${rows.length - due.length}`;
  return condition("Applied", "True", "Applied", message);
}

function workConditions(work: Work, rows: readonly Row[], obstacle: Obstacle | undefined): Condition[] {
  if (work.desired.head.tombstone) {
    const ofObjects = sumUp("Applied", rows, "Deleting");
    const byHooks = obstacle && !isAt(work.desired.operation, "delete");
    const applied = byHooks
      ? condition("Applied", obstacle.error ? "False" : "Unknown", obstacle.reason, obstacle.message)
      : ofObjects;
    const reason =
      applied.status === "False" || /Paused|Window/.test(applied.reason) ? applied.reason : "Deleting";
    return [
      condition("Applied", "False", reason, applied.message),
      condition("Available", "Unknown", "Deleting"),
      condition("Ready", "False", "Deleting"),
    ];
  }
  const wanted = rows.filter(({ decision }) => decision.item.desired);
  const typesOf = ({ decision }: Row): string[] =>
    decision.item.desired?.options.conditionRules.map((rule) => rule.condition) ?? [];
  const ruleTypes = new Set(wanted.flatMap(typesOf));
  const byRule = (type: string): Row[] => wanted.filter((row) => typesOf(row).includes(type));
  const { waits } = work.desired;
  const ofObjects = [
    withLeftInPlace(appliedCondition(rows), work.inventory),
    sumUp(
      "Available",
      wanted.filter(({ decision }) => !ranAndIsGone(decision)),
      "Available",
    ),
    sumUp(
      "Ready",
      wanted.filter(({ decision }) => !countsAsReady(decision)),
      "Ready",
    ),
    ...[...ruleTypes]
      .filter((type) => !ownTypes.includes(type) && !waits)
      .map((type) => sumUp(type, byRule(type), "ConditionRulesPassed")),
  ];
  return withObstacle(ofObjects, obstacle, waits);
}

/** Nothing is said of the objects: they are those of another generation than the one reported on. */
function unusable(reason: string, message: string, status: "False" | "Unknown"): Condition[] {
  return [
    condition("Applied", status, reason, message),
    condition("Available", "Unknown", reason),
    condition("Ready", status, reason),
  ];
}

export function buildReport(work: Work, { decisions: all, hooks, hold, pause }: ReportInput): WorkReport {
  const obstacle = hooks && obstacleOf(hooks, work.desired.waits || isAt(hooks.operation, "new"), hold);
  const ordinary = hooks ? all.filter(({ item }) => !item.forHooks) : all;
  const decisions =
    obstacle && work.desired.waits
      ? waitingObjects(work.observed.waiting?.objects ?? [], [...hooks.prerequisites, ...ordinary], obstacle)
      : ordinary;
  const refusal: ResourceError | undefined = work.desired.refusedSpec?.error;
  const head = work.desired.newestHead;
  const manifests = refusal ? [] : objectStatuses(decisions, pause);
  const rows = manifests.flatMap((status, index) =>
    decisions[index] ? { status, decision: decisions[index] } : [],
  );
  let conditions: Condition[];
  if (refusal) conditions = unusable(errorType(refusal), refusal.message, "False");
  else if (work.desired.newest || head.tombstone) conditions = workConditions(work, rows, obstacle);
  else
    conditions = unusable(
      "StateLost",
      "the agent has lost this work's manifests, and waits for the hub's copy",
      "Unknown",
    );
  const unstored = work.saver.refusal() ? unavailable(work.saver.refusal()) : undefined;
  // So that a rollout halts at the generation whose webhook locks the agent out.
  if (unstored && !refusal) conditions[0] = condition("Applied", "False", "Unavailable", unstored.message);
  const paused = pause
    ? condition("Paused", "True", pause.reason, pause.message)
    : condition("Paused", "False", "Reconciling");
  const blocked =
    hold?.until !== undefined &&
    (obstacle?.reason === hold.reason || all.some((decision) => waitsFor(decision, hold.reason)));
  const report = create(WorkReportSchema, {
    name: work.name,
    uid: head.uid,
    workSet: head.workSet,
    team: head.team,
    specStamp: head.specStamp,
    pauseStamp: work.desired.head.pauseStamp,
    status: {
      observedGeneration: head.generation,
      conditions: [...conditions.toSpliced(3, 0, paused), ...ownedCondition(decisions)],
      resourceStatus: { hooks: hooks && !refusal ? hookStatuses(hooks) : [] },
      error: refusal ?? work.desired.refusedSync?.error ?? unstored ?? obstacle?.error,
      settled:
        refusal !== undefined ||
        !(all.some(isBusy) || (hooks?.awaited?.is === "waiting" && hooks.awaited.busy)),
      observedSyncId: work.desired.refusedSync?.id ?? work.desired.syncId,
      blockedUntil: blocked ? timestampFromMs(hold.until ?? 0) : undefined,
    },
  });
  // Assigned, because `create` would walk every object again.
  if (report.status?.resourceStatus) report.status.resourceStatus.manifests = manifests;
  report.memory = memoryOf(work);
  return report;
}
