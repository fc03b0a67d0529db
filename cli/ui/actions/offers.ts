import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type Cluster, type Generation, isTrue, type Work, type WorkSet } from "../../../client/index.js";
import { type Action, ActionSchema, Verb } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type { Claims } from "../../../proto/gen/spokework/v1/identity_pb.js";
import type { Commands } from "../../output/command-lines.js";
import { commandOf } from "./command.js";

/** What the viewer may do to a work or a WorkSet as it is now. The hub has the last word. */
export interface Offers {
  buttons: Action[];
  /** These make sense only beside the advice that names them. */
  remedies: Action[];
  /** One for each earlier generation, oldest first. */
  rollbacks: Action[];
}

type Details = Omit<MessageInitShape<typeof ActionSchema>, "$typeName" | "subject">;

const nothing: Offers = { buttons: [], remedies: [], rollbacks: [] };

function mayChange({ role, team }: Claims, subject: Work | WorkSet): boolean {
  return (role === "editor" || role === "admin") && (!team || team === subject.team);
}

function actionOn(subject: Work | WorkSet, label: string, verb: Verb, details?: Details): Action {
  const { name, uid, generation } = subject;
  const cluster = "cluster" in subject ? subject.cluster : "";
  return create(ActionSchema, { ...details, label, verb, subject: { cluster, name }, uid, generation });
}

function rollbacksOf(subject: Work | WorkSet, history: readonly Generation[]): Action[] {
  if (subject.tombstone) return [];
  return history
    .filter(({ generation }) => generation < subject.generation)
    .map(({ generation }) =>
      actionOn(subject, `Roll back to ${generation}`, Verb.ROLLBACK, { toGeneration: generation }),
    );
}

function syncsOf(work: Work, cluster: Cluster): Pick<Offers, "buttons" | "remedies"> {
  const behind = work.status?.conditions.some(({ reason }) => reason === "HubBehind");
  if (work.pause || cluster.pause || work.unclaimed || behind) return nothing;
  const rerun = actionOn(work, "Run again", Verb.SYNC, { rerun: true });
  // A delete hook that has failed can be run again.
  if (work.tombstone) return { buttons: [], remedies: [rerun] };
  const conflicts = work.status?.resourceStatus?.manifests.some(
    ({ error }) => error?.cause.case === "applyConflict",
  );
  const force = conflicts ? [actionOn(work, "Force conflicts", Verb.SYNC, { forceConflicts: true })] : [];
  return {
    buttons: [actionOn(work, "Sync", Verb.SYNC), ...force],
    remedies: [rerun, actionOn(work, "Skip hooks", Verb.SYNC, { skipHooks: true })],
  };
}

export function workOffers(
  caller: Claims,
  work: Work,
  cluster: Cluster,
  history: readonly Generation[],
): Offers {
  if (!mayChange(caller, work)) return nothing;
  const resume = actionOn(work, "Resume", Verb.RESUME);
  // The agent may hold a pause that a restored hub has lost.
  const lostPause = !work.pause && isTrue(work.status?.conditions, "Paused") ? [resume] : [];
  const syncs = syncsOf(work, cluster);
  // Its WorkSet decides the content of a work.
  const rollbacks = work.workSet ? [] : rollbacksOf(work, history);
  return {
    buttons: [
      work.pause ? resume : actionOn(work, "Pause", Verb.PAUSE),
      ...syncs.buttons,
      ...rollbacks.slice(-1),
    ],
    remedies: [...lostPause, ...syncs.remedies],
    rollbacks,
  };
}

/** Whether `resume` would let a halted rollout try again. Otherwise it only ends a pause. */
export function resumeRetries({ pause, status }: WorkSet): boolean {
  return !pause && status?.phase === "Halted";
}

export function workSetOffers(caller: Claims, workSet: WorkSet, history: readonly Generation[]): Offers {
  if (!mayChange(caller, workSet) || caller.clusters) return nothing;
  const { phase, stage } = workSet.status ?? {};
  const promotable = !workSet.pause && (phase === "AwaitingPromotion" || phase === "Soaking");
  const rollbacks = rollbacksOf(workSet, history);
  const buttons = [
    ...(promotable ? [actionOn(workSet, "Promote", Verb.PROMOTE, { stage })] : []),
    ...(resumeRetries(workSet) ? [actionOn(workSet, "Resume", Verb.RESUME, { rerun: true })] : []),
    workSet.pause ? actionOn(workSet, "Resume", Verb.RESUME) : actionOn(workSet, "Pause", Verb.PAUSE),
    ...rollbacks.slice(-1),
  ];
  return { buttons, remedies: [], rollbacks };
}

/** The offered actions, by the command that advice gives for each. Advice names no generation and no stage. */
export function byAdvisedCommand({ buttons, remedies }: Offers, commands: Commands): Map<string, Action> {
  return new Map(
    [...buttons, ...remedies].map((action) => [
      commandOf({ ...action, toGeneration: 0, stage: "" }, commands),
      action,
    ]),
  );
}
