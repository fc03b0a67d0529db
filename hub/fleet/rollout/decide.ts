import { create } from "@bufbuild/protobuf";
import { type RolloutState, RolloutStateSchema } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import { nameSome } from "../../../shared/base/name-some.js";
import { concurrencyAt, type Plan, stageAt, toleratedFailures } from "./plan.js";

/**
 * How far a cluster is with the newest generation.
 * - Waiting: it has not been given the generation.
 * - Blocked: it has the generation, and waits for a sync window or a dependency.
 * - Skipped: it cannot be given the generation, e.g. because a value is missing. This does not halt the
 * rollout.
 * - Silent: it went offline after it was given the generation, which may be the cause.
 */
export type ClusterProgress =
  "Waiting" | "Updating" | "Silent" | "Blocked" | "Ready" | "Failed" | "Skipped" | "Offline" | "Paused";

export interface Member {
  cluster: string;
  stage: number;
  progress: ClusterProgress;
  /** When `progress` last changed. */
  since: number;
  /** Its present generation is Ready. Clusters where it is not are updated first. */
  healthy: boolean;
  /** Its TTL has removed the work. */
  finished?: boolean;
  /** When it got other labels or values than its work, which has the newest generation, was rendered with. */
  outdatedAt?: number;
  /** It has been up to date since before the rollout's round began. */
  untouched?: boolean;
}

export interface Timing {
  now: number;
  /** Since when the hub has been running with its store. No deadline counts from before. */
  listeningSince: number;
  /** By this time the hub has either heard from each cluster or counts it as offline. */
  informedAt: number;
  /** When the cluster's agent was last heard from. */
  heardAt(cluster: string): number | undefined;
}

export interface Decision {
  state: RolloutState;
  /** When time alone may change the decision. */
  wakeAt: number;
  /** The Ready clusters that must answer a probe, if the stage waits for nothing else. */
  unheard?: string[];
}

/** A probe's answer is not stored and wakes nothing, so a stage that waits for one polls. */
const heartbeatPollMs = 250;

/** Clusters are changed one by one. A round begins after a pause this long, so that they all go by stage. */
const roundDelayMs = 1000;

export function startRollout(now: number): RolloutState {
  return create(RolloutStateSchema, { phase: "Progressing", since: BigInt(now), startedAt: BigInt(now) });
}

/** Gives a paused or halted rollout new deadlines, and a new soak. */
export function resumeRollout(state: RolloutState, now: number): RolloutState {
  const phase = state.phase === "Halted" ? "Progressing" : state.phase;
  return { ...state, phase, message: "", failures: [], since: BigInt(now), startedAt: BigInt(now) };
}

function deadlineOf(plan: Plan, state: RolloutState, member: Member, timing: Timing): number {
  return Math.max(member.since, Number(state.startedAt), timing.listeningSince) + plan.deadlineMs;
}

/** The cluster has the generation, and fails unless it is Ready by the deadline. */
export function hasDeadline({ progress }: Pick<Member, "progress">): boolean {
  return progress === "Updating" || progress === "Silent";
}

export function isOverdue(plan: Plan, state: RolloutState, member: Member, timing: Timing): boolean {
  return hasDeadline(member) && timing.now >= deadlineOf(plan, state, member, timing);
}

/** Whether the committed state lets this cluster be given the newest generation. */
export function admits(plan: Plan, state: RolloutState, member: Member): boolean {
  if (state.phase === "Halted") return false;
  if (member.outdatedAt !== undefined && plan.hasRounds && state.phase === "Complete") return false;
  if (state.admitted.includes(member.cluster)) return true;
  if (member.stage > state.stage || Number.isFinite(stageAt(plan, state.stage).maxConcurrent)) return false;
  if (member.progress !== "Offline" && member.progress !== "Paused") return true;
  // If an offline or paused cluster got the work now, it would update on its return, despite any halt or
  // limit then.
  if (plan.halts && state.phase !== "Complete") return false;
  return plan.stages.every(({ maxConcurrent }) => !Number.isFinite(maxConcurrent));
}

/**
 * The next state of a rollout. `members` are the matching clusters, and must be at least as fresh as `state`.
 */
export function decide(
  plan: Plan,
  state: RolloutState,
  members: readonly Member[],
  timing: Timing,
): Decision {
  if (state.phase === "Halted") return { state, wakeAt: Number.POSITIVE_INFINITY };
  const { now } = timing;
  const round = state.phase === "Complete" ? nextRound(plan, state, members, timing) : undefined;
  if (round) return round;
  const evaluated: Decision =
    state.phase === "Complete"
      ? { state, wakeAt: Number.POSITIVE_INFINITY }
      : evaluateStage(plan, state, members, timing);
  if (evaluated.state.stage !== state.stage) return decide(plan, evaluated.state, members, timing);
  if (evaluated.state.phase === "Halted") return evaluated;

  const admitted = admit(plan, state, members, timing);
  const timed = members.filter((member) => hasDeadline(member) || admitted.includes(member.cluster));
  const deadlines = timed
    .map((member) => deadlineOf(plan, state, member, timing))
    .filter((time) => time > now);
  return {
    state: { ...evaluated.state, admitted },
    wakeAt: deadlines.reduce((a, b) => Math.min(a, b), evaluated.wakeAt),
    unheard: evaluated.unheard,
  };
}

/** The cluster is within reach, and its work lacks its new labels or values. */
export function awaitsRound({ progress, outdatedAt }: Member): boolean {
  return progress === "Waiting" && outdatedAt !== undefined;
}

/** Starts a complete rollout again, if clusters wait with other labels or values. */
function nextRound(
  plan: Plan,
  state: RolloutState,
  members: readonly Member[],
  timing: Timing,
): Decision | undefined {
  const changes = members.filter(awaitsRound).map(({ outdatedAt = 0 }) => outdatedAt);
  if (!plan.hasRounds || changes.length === 0) return undefined;
  const { now, listeningSince } = timing;
  // A time in the future comes from another replica's clock, and must not hold the round up.
  const last = changes.reduce((latest, at) => (at <= now ? Math.max(latest, at) : latest), listeningSince);
  if (now < last + roundDelayMs) return { state, wakeAt: last + roundDelayMs };
  return { state: { ...startRollout(now), round: state.round + 1 }, wakeAt: now };
}

/** The clusters that the rollout is about: all at first, and in a later round those that it updates. */
function concerned(state: RolloutState, members: readonly Member[]): readonly Member[] {
  if (state.round === 0 || state.phase === "Complete") return members;
  return members.filter(({ untouched, progress }) => !untouched && progress !== "Skipped");
}

/** Halts, holds or passes the stage that the rollout is in. */
function evaluateStage(
  plan: Plan,
  state: RolloutState,
  members: readonly Member[],
  timing: Timing,
): Decision {
  const reached = members.filter(({ stage }) => stage <= state.stage);
  const open = concerned(state, reached);
  const { now } = timing;
  const stage = stageAt(plan, state.stage);
  const enter = (phase: string, message = ""): Decision => ({
    state: phase === state.phase ? state : { ...state, phase, message, since: BigInt(now) },
    wakeAt: Number.POSITIVE_INFINITY,
  });

  const overdue = (member: Member): boolean => isOverdue(plan, state, member, timing);
  const failed = open.filter((member) => member.progress === "Failed" || overdue(member));
  const tolerated = toleratedFailures(plan, reached.length);
  if (failed.length > tolerated) {
    if (!plan.halts) return enter("Progressing");
    const names = failed.map(({ cluster }) => cluster).sort();
    const shown = nameSome(names);
    return enter("Halted", `${shown} failed in stage ${stage.name}, and maxFailures is ${tolerated}`);
  }
  const unfinished = (member: Member): boolean =>
    ["Waiting", "Updating", "Silent", "Blocked"].includes(member.progress) && !overdue(member);
  // No deadline is needed here: a cluster waits only for a slot, and each slot ends at a deadline, a sync
  // window or a dependency.
  if (open.some(unfinished)) return enter("Progressing");

  const own = open.filter((member) => member.stage === state.stage);
  // In a later round, a stage has to prove itself only to the changed clusters that come after it.
  const followed = members.some((member) => member.stage > state.stage && member.progress === "Waiting");
  const vacant = state.round === 0 ? stage.implicit && own.length === 0 : own.length === 0 || !followed;
  if (!vacant && !own.some(({ progress }) => progress === "Ready")) {
    const waiting = enter("Progressing");
    if (!plan.halts) return waiting;
    const deadline = Math.max(Number(waiting.state.since), timing.listeningSince) + plan.deadlineMs;
    if (now < deadline) return { ...waiting, wakeAt: deadline };
    const cause = own.length === 0 ? "matched no cluster" : "had no Ready cluster";
    return enter("Halted", `stage ${stage.name} ${cause} by the deadline`);
  }

  if (!vacant && !state.promoted) {
    if (stage.soakMs > 0 && state.phase !== "AwaitingPromotion") {
      const soaking = enter("Soaking");
      // A cluster may have broken while the hub was away.
      const heard = Math.min(timing.informedAt, timing.listeningSince + stage.soakMs);
      const end = Math.max(Number(soaking.state.since) + stage.soakMs, heard);
      if (now < end) return { ...soaking, wakeAt: end };
    }
    if (stage.manualPromotion) return enter("AwaitingPromotion");
  }
  const unheard = plan.halts ? unheardOf(plan, state, open, timing) : [];
  if (unheard.length > 0) return { state, wakeAt: now + heartbeatPollMs, unheard };
  if (state.stage === plan.stages.length - 1) return enter("Complete");
  const next = {
    ...state,
    phase: "Progressing",
    stage: state.stage + 1,
    since: BigInt(now),
    promoted: false,
  };
  return { state: next, wakeAt: now };
}

/**
 * The Ready clusters that have not been heard from since the stage's last update, soak or promotion ended.
 * They hold up the stage, because a cluster that the generation has cut off still looks Ready for a minute.
 */
function unheardOf(plan: Plan, state: RolloutState, open: readonly Member[], timing: Timing): string[] {
  const soaked = state.phase === "Soaking" && !state.promoted ? stageAt(plan, state.stage).soakMs : 0;
  const ready = open.filter(({ progress, finished }) => progress === "Ready" && !finished);
  const endedAt = ready.reduce((latest, { since }) => Math.max(latest, since), Number(state.since) + soaked);
  return ready.map(({ cluster }) => cluster).filter((cluster) => (timing.heardAt(cluster) ?? 0) < endedAt);
}

/** The clusters that hold the `maxConcurrent` slots next: finished ones leave, and waiting ones fill up. */
function admit(plan: Plan, state: RolloutState, members: readonly Member[], timing: Timing): string[] {
  const limit = concurrencyAt(plan, state.stage, members);
  if (!Number.isFinite(limit)) return [];
  const had = new Set(state.admitted);
  const takesSlot = (member: Member): boolean => {
    const inTime = timing.now < deadlineOf(plan, state, member, timing);
    switch (member.progress) {
      case "Updating":
      case "Silent":
        return inTime;
      case "Blocked":
        return true;
      case "Waiting":
        return had.has(member.cluster);
      case "Offline":
      case "Paused":
        return had.has(member.cluster) && inTime;
      default:
        return false;
    }
  };
  // Of all stages, because new labels can move a cluster to a later stage during its update.
  const inSlots = concerned(state, members).filter(takesSlot);
  const next = members
    .filter(
      (member) => member.progress === "Waiting" && member.stage <= state.stage && !had.has(member.cluster),
    )
    .sort(
      (a, b) =>
        Number(a.healthy) - Number(b.healthy) || a.stage - b.stage || (a.cluster < b.cluster ? -1 : 1),
    )
    .slice(0, Math.max(0, limit - inSlots.length));
  // A cluster that is Updating without a slot, e.g. after it stopped being Ready, counts against the limit
  // but is not stored.
  const kept = inSlots.filter(({ cluster }) => had.has(cluster));
  return [...kept, ...next].map(({ cluster }) => cluster).sort();
}
