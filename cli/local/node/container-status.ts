import { durationPattern, parseDuration } from "../../../shared/base/duration.js";
import { type Container, type ContainerStatus, type Pod, type Terminated, timestamp } from "./objects.js";

/** Annotations of a pod that say how its containers end. */
const annotations = {
  runFor: "simulate.spokework.dev/run-for",
  exitCode: "simulate.spokework.dev/exit-code",
  message: "simulate.spokework.dev/termination-message",
};

export interface ContainerStep {
  status: ContainerStatus;
  /** When the status changes next by itself, in epoch milliseconds. */
  changesAt?: number;
}

export interface ContainerContext {
  pod: Pod;
  now: number;
  /** The policy that holds for this container. One that restarts `Always` is a server, and never ends by itself. */
  restartPolicy: string;
  /** A Secret, ConfigMap or key that the container's environment lacks. */
  configError?: string;
}

export function tagOf(image: string): string | undefined {
  return /^[^@]*:([^:/@]+)(?:@|$)/.exec(image)?.[1];
}

export function notStarted({ name, image }: Container, reason: string): ContainerStatus {
  const state = { waiting: { reason } };
  return { name, image, imageID: "", ready: false, started: false, restartCount: 0, state, lastState: {} };
}

/** Ends a running container. Any other stays as it is. */
export function terminate(
  status: ContainerStatus,
  now: number,
  exitCode: number,
  message?: string,
): ContainerStatus {
  if (!status.state.running) return status;
  const terminated: Terminated = {
    exitCode,
    reason: exitCode === 0 ? "Completed" : "Error",
    ...(message && { message }),
    startedAt: status.state.running.startedAt,
    finishedAt: timestamp(now),
  };
  return { ...status, ready: false, started: false, state: { terminated } };
}

function waiting(status: ContainerStatus, reason: string, message: string): ContainerStatus {
  const lastState = status.state.terminated ? status.state : status.lastState;
  return { ...status, ready: false, started: false, state: { waiting: { reason, message } }, lastState };
}

function pullFailure(container: Container, before: ContainerStatus): ContainerStatus {
  const image = JSON.stringify(container.image);
  if (container.imagePullPolicy === "Never") {
    const message = `Container image ${image} is not present with pull policy of Never`;
    return waiting(before, "ErrImageNeverPull", message);
  }
  const cause = `failed to pull and unpack image ${image}: not found`;
  return ["ErrImagePull", "ImagePullBackOff"].includes(before.state.waiting?.reason ?? "")
    ? waiting(before, "ImagePullBackOff", `Back-off pulling image ${image}: ErrImagePull: ${cause}`)
    : waiting(before, "ErrImagePull", cause);
}

function start(container: Container, before: ContainerStatus, context: ContainerContext): ContainerStatus {
  const { image } = container;
  if (tagOf(image) === "missing") return pullFailure(container, { ...before, image });
  if (context.configError) return waiting(before, "CreateContainerConfigError", context.configError);
  const lastState = before.state.terminated ? before.state : before.lastState;
  return {
    ...before,
    image,
    imageID: `simulated://${image}`,
    started: true,
    restartCount: before.restartCount + (lastState.terminated ? 1 : 0),
    state: { running: { startedAt: timestamp(context.now) } },
    lastState,
  };
}

function run(status: ContainerStatus, startedAt: string, context: ContainerContext): ContainerStep {
  const { pod, now, restartPolicy } = context;
  const fails = tagOf(status.image) === "fail";
  if (!fails && restartPolicy === "Always") return { status };
  const given = pod.metadata.annotations ?? {};
  const runFor = given[annotations.runFor] ?? "";
  const endsAt = Date.parse(startedAt) + (durationPattern.test(runFor) ? parseDuration(runFor) : 1000);
  if (now < endsAt) return { status, changesAt: endsAt };
  if (!fails) return { status: terminate(status, now, 0) };
  const exitCode = Number(/^[1-9]\d{0,2}$/.exec(given[annotations.exitCode] ?? "")?.[0] ?? 1);
  const message = given[annotations.message] ?? "simulated failure: the image is tagged fail";
  return { status: terminate(status, now, exitCode, message) };
}

/** As in the kubelet, the first restart is at once. Then the wait doubles from 10 seconds to 5 minutes. */
function restartDelaySeconds(restartCount: number): number {
  return restartCount === 0 ? 0 : Math.min(10 * 2 ** (restartCount - 1), 300);
}

/** The next state in a container's life: waiting, running, terminated, and backing off before a restart. */
export function stepContainer(
  container: Container,
  before: ContainerStatus,
  context: ContainerContext,
): ContainerStep {
  const { pod, now, restartPolicy } = context;
  const { running, terminated } = before.state;
  const imageChanged = before.image !== container.image;
  if (running && imageChanged) return { status: start(container, terminate(before, now, 0), context) };
  if (running) return run(before, running.startedAt, context);

  const restarts =
    restartPolicy === "Always" || (restartPolicy === "OnFailure" && terminated?.exitCode !== 0);
  if (terminated && !restarts) return { status: before };
  const lastExit = terminated ?? before.lastState.terminated;
  const delay = restartDelaySeconds(before.restartCount);
  const restartAt = lastExit && !imageChanged ? Date.parse(lastExit.finishedAt) + delay * 1000 : now;
  if (now >= restartAt) return { status: start(container, before, context) };
  const { name, namespace, uid } = pod.metadata;
  const shown = delay < 60 ? `${delay}s` : `${Math.floor(delay / 60)}m${delay % 60}s`;
  const message = `back-off ${shown} restarting failed container=${container.name} pod=${name}_${namespace}(${uid})`;
  return { status: waiting(before, "CrashLoopBackOff", message), changesAt: restartAt };
}
