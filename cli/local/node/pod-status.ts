import { type ContainerStep, notStarted, stepContainer, tagOf, terminate } from "./container-status.js";
import type { MissingConfig } from "./missing-config.js";
import {
  type Container,
  type ContainerStatus,
  type Pod,
  type PodCondition,
  type PodStatus,
  timestamp,
} from "./objects.js";

export interface PodContext {
  now: number;
  hostIP: string;
  podIP: string;
  missing: MissingConfig;
  probesPass: boolean;
}

export interface PodStep {
  status: PodStatus;
  /** When the status changes next by itself, in epoch milliseconds. */
  changesAt?: number;
}

/** The exit code of a process that SIGTERM ended. */
const interrupted = 143;

export function hasEnded({ phase }: PodStatus): boolean {
  return phase === "Succeeded" || phase === "Failed";
}

const isSidecar = (container: Container): boolean => container.restartPolicy === "Always";
const succeeded = ({ state }: ContainerStatus): boolean => state.terminated?.exitCode === 0;

/** Whether an init container lets the next one start. */
function hasInitialized(container: Container, status: ContainerStatus): boolean {
  return isSidecar(container) ? status.started && tagOf(status.image) !== "fail" : succeeded(status);
}

interface Containers {
  init: ContainerStep[];
  main: ContainerStep[];
  initialized: boolean;
}

/** Init containers run one by one, and the others after them. None starts before the volumes are mounted. */
function stepContainers(pod: Pod, { now, missing, probesPass }: PodContext, stopping: boolean): Containers {
  const { initContainers = [], containers, restartPolicy } = pod.spec;
  const statuses = [...(pod.status.initContainerStatuses ?? []), ...(pod.status.containerStatuses ?? [])];
  const firstReason = initContainers.length > 0 ? "PodInitializing" : "ContainerCreating";
  // A sidecar that restarts later does not hold up the others again.
  const wasInitialized = isTrue(pod, "Initialized");
  let initialized = true;

  function step(container: Container, policy: string, readyWhileRunning: boolean): ContainerStep {
    const before = statuses.find(({ name }) => name === container.name) ?? notStarted(container, firstReason);
    if (stopping) return { status: terminate(before, now, policy === "Always" ? 0 : interrupted) };
    if (missing.volume || !initialized) return { status: before };
    const configError = missing.env.get(container.name);
    const { status, changesAt } = stepContainer(container, before, {
      pod,
      now,
      restartPolicy: policy,
      configError,
    });
    const works = status.started && probesPass && tagOf(status.image) !== "fail";
    return { status: { ...status, ready: readyWhileRunning ? works : succeeded(status) }, changesAt };
  }

  const init = initContainers.map((container) => {
    const policy = container.restartPolicy ?? (restartPolicy === "Never" ? "Never" : "OnFailure");
    const next = step(container, policy, isSidecar(container));
    initialized &&= wasInitialized || hasInitialized(container, next.status);
    return next;
  });
  return { init, main: containers.map((container) => step(container, restartPolicy, true)), initialized };
}

function phaseOf({ spec }: Pod, { init, main, initialized }: Containers, stopping: boolean): string {
  const statuses = main.map(({ status }) => status);
  if (stopping) return statuses.every(succeeded) ? "Succeeded" : "Failed";
  const never = spec.restartPolicy === "Never";
  if (!initialized) {
    const failed = init.some(
      ({ status }, index) =>
        status.state.terminated?.exitCode && !spec.initContainers?.[index]?.restartPolicy,
    );
    return failed && never ? "Failed" : "Pending";
  }
  if (statuses.some(({ state, lastState }) => state.waiting && !lastState.terminated)) return "Pending";
  if (spec.restartPolicy !== "Always" && statuses.every(succeeded)) return "Succeeded";
  return never && statuses.every(({ state }) => state.terminated) ? "Failed" : "Running";
}

function isTrue(pod: Pod, type: string): boolean {
  return pod.status.conditions?.some((each) => each.type === type && each.status === "True") ?? false;
}

type Cause = Pick<PodCondition, "reason" | "message">;

/** For each of the kubelet's conditions, why it is False. Undefined means that it is True. */
function causesOf(pod: Pod, containers: Containers, phase: string): Record<string, Cause | undefined> {
  const names = (steps: ContainerStep[]): string[] =>
    steps.filter(({ status }) => !status.ready).map(({ status }) => status.name);
  const sidecars = containers.init.filter((_, index) => pod.spec.initContainers?.[index]?.restartPolicy);
  const unready = names([...sidecars, ...containers.main]);
  const gate = pod.spec.readinessGates?.find(({ conditionType }) => !isTrue(pod, conditionType));

  let notReady: Cause | undefined;
  if (hasEnded({ phase })) notReady = { reason: phase === "Succeeded" ? "PodCompleted" : "PodFailed" };
  else if (unready.length > 0)
    notReady = {
      reason: "ContainersNotReady",
      message: `containers with unready status: [${unready.join(" ")}]`,
    };
  const incomplete = {
    reason: "ContainersNotInitialized",
    message: `containers with incomplete status: [${names(containers.init).join(" ")}]`,
  };
  const gated = gate && {
    reason: "ReadinessGatesNotReady",
    message: `the status of pod readiness gate "${gate.conditionType}" is not "True"`,
  };
  return {
    PodScheduled: undefined,
    Initialized: containers.initialized ? undefined : incomplete,
    ContainersReady: notReady,
    Ready: notReady ?? gated,
  };
}

/** Conditions that others wrote, such as a readiness gate's, stay. */
function conditionsOf(pod: Pod, causes: Record<string, Cause | undefined>, now: number): PodCondition[] {
  const before = pod.status.conditions ?? [];
  const own = Object.entries(causes).map(([type, cause]) => {
    const status = cause ? "False" : "True";
    const since = before.find((each) => each.type === type && each.status === status)?.lastTransitionTime;
    return { type, status, ...cause, lastProbeTime: null, lastTransitionTime: since ?? timestamp(now) };
  });
  return [...before.filter(({ type }) => !Object.hasOwn(causes, type)), ...own];
}

/** The status that a kubelet would write next. It depends only on the pod, so a restart of `dev` loses nothing. */
export function stepPod(pod: Pod, context: PodContext): PodStep {
  if (hasEnded(pod.status)) return { status: pod.status };
  const { now, hostIP, podIP } = context;
  const startTime = pod.status.startTime ?? timestamp(now);
  const deadline = Date.parse(startTime) + (pod.spec.activeDeadlineSeconds ?? Infinity) * 1000;
  const overdue = now >= deadline;
  const stopping = overdue || pod.metadata.deletionTimestamp !== undefined;

  const containers = stepContainers(pod, context, stopping);
  const phase = overdue ? "Failed" : phaseOf(pod, containers, stopping);
  const { init, main } = containers;
  const status: PodStatus = {
    ...pod.status,
    phase,
    ...(overdue && {
      reason: "DeadlineExceeded",
      message: "Pod was active on the node longer than the specified deadline",
    }),
    startTime,
    hostIP,
    hostIPs: [{ ip: hostIP }],
    podIP,
    podIPs: [{ ip: podIP }],
    conditions: conditionsOf(pod, causesOf(pod, containers, phase), now),
    // Sidecars stop with the pod.
    ...(init.length > 0 && {
      initContainerStatuses: init.map(({ status }) =>
        hasEnded({ phase }) ? terminate(status, now, 0) : status,
      ),
    }),
    containerStatuses: main.map(({ status }) => status),
  };
  const changesAt = Math.min(deadline, ...[...init, ...main].map((step) => step.changesAt ?? Infinity));
  return hasEnded(status) || changesAt === Infinity ? { status } : { status, changesAt };
}
