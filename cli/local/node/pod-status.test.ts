import { describe, expect, test } from "vitest";
import { tagOf } from "./container-status.js";
import { findMissingConfig } from "./missing-config.js";
import type { Pod } from "./objects.js";
import { type PodContext, stepPod } from "./pod-status.js";

const container = (name: string, tag = "1", more = {}) => ({ name, image: `app:${tag}`, ...more });
const sidecar = (tag = "1") => container("side", tag, { restartPolicy: "Always" });

function podOf(spec: object, metadata = {}): Pod {
  return {
    metadata: { name: "p", namespace: "n", uid: "u", resourceVersion: "1", ...metadata },
    spec: { restartPolicy: "Always", containers: [container("main")], ...spec },
    status: { phase: "Pending" },
  };
}

/** Steps as the node does: at once after a change, else when the step asks for it. */
function until(seconds: number, start: Pod, from = 0, more: Partial<PodContext> = {}): Pod[] {
  const context = { hostIP: "192.0.2.1", podIP: "10.244.0.2", missing: { env: new Map() }, probesPass: true };
  const history = [start];
  for (let now = from * 1000; now <= seconds * 1000; ) {
    expect(history.length).toBeLessThan(200);
    const pod = history.at(-1)!;
    const { status, changesAt = Infinity } = stepPod(pod, { ...context, now, ...more });
    if (JSON.stringify(status) === JSON.stringify(pod.status)) now = changesAt;
    else history.push({ ...pod, status });
  }
  return history;
}

const after = (...args: Parameters<typeof until>): Pod => until(...args).at(-1)!;
const ready = ({ status }: Pod) => status.conditions?.find(({ type }) => type === "Ready");

function summary(pod: Pod): string {
  const { phase, initContainerStatuses = [], containerStatuses = [] } = pod.status;
  const states = [...initContainerStatuses, ...containerStatuses].map(
    ({ state }) =>
      state.waiting?.reason ?? (state.terminated ? `exit ${state.terminated.exitCode}` : "running"),
  );
  return `${phase}${ready(pod)?.status === "True" ? " and Ready" : ""}: ${states.join(", ")}`;
}

test.each([
  ["app:fail", "fail"],
  ["host:5000/app:missing@sha256:ab", "missing"],
  ["host:5000/fail", undefined],
  ["fail@sha256:fail", undefined],
])("the tag of %s is %s", (image, tag) => expect(tagOf(image)).toBe(tag));

test.each([
  ["Always", [], ["1"], "Running and Ready: running"],
  ["Never", [], ["1"], "Succeeded: exit 0"],
  ["OnFailure", [], ["1"], "Succeeded: exit 0"],
  ["Always", [], ["1", "fail"], "Running: running, CrashLoopBackOff"],
  ["OnFailure", [], ["fail"], "Running: CrashLoopBackOff"],
  ["Never", [], ["1", "fail"], "Failed: exit 0, exit 1"],
  ["Never", [], ["missing"], "Pending: ImagePullBackOff"],
  ["Always", [container("a"), container("b")], ["1"], "Running and Ready: exit 0, exit 0, running"],
  [
    "Always",
    [container("a", "fail"), container("b")],
    ["1"],
    "Pending: CrashLoopBackOff, PodInitializing, PodInitializing",
  ],
  ["Never", [container("a", "fail")], ["1"], "Failed: exit 1, PodInitializing"],
  ["Always", [container("a", "missing")], ["1"], "Pending: ImagePullBackOff, PodInitializing"],
  ["Always", [sidecar()], ["1"], "Running and Ready: running, running"],
  ["Never", [sidecar()], ["1"], "Succeeded: exit 0, exit 0"],
  ["Never", [sidecar("fail")], ["1"], "Pending: CrashLoopBackOff, PodInitializing"],
])(
  "restartPolicy %s with init containers %j and tags %j is %s",
  (restartPolicy, initContainers, tags, expected) => {
    const containers = tags.map((tag, index) => container(`c${index}`, tag));
    expect(summary(after(8, podOf({ restartPolicy, initContainers, containers })))).toBe(expected);
  },
);

test("a crashing container is never ready, and restarts ever more slowly", () => {
  const history = until(100, podOf({ containers: [container("main", "fail")] }));
  expect(history.filter((pod) => ready(pod)?.status === "True")).toEqual([]);
  const starts = history.flatMap(
    ({ status }) => status.containerStatuses?.[0]?.state.running?.startedAt ?? [],
  );
  expect(starts.map((time) => Date.parse(time) / 1000)).toEqual([0, 1, 12, 33, 74]);
  expect(history.at(-1)?.status.containerStatuses).toMatchObject([
    {
      restartCount: 4,
      state: { waiting: { message: "back-off 1m20s restarting failed container=main pod=p_n(u)" } },
      lastState: { terminated: { exitCode: 1, reason: "Error" } },
    },
  ]);
});

test.each([
  [
    { "run-for": "30s", "exit-code": "7", "termination-message": "no db" },
    30,
    { exitCode: 7, message: "no db" },
  ],
  [{ "run-for": "soon", "exit-code": "0" }, 1, { exitCode: 1 }],
])("the annotations %j end a container after %d s", (given, seconds, terminated) => {
  const annotations = Object.fromEntries(
    Object.entries(given).map(([key, value]) => [`simulate.spokework.dev/${key}`, value]),
  );
  const pod = podOf({ restartPolicy: "Never", containers: [container("main", "fail")] }, { annotations });
  expect(after(seconds - 1, pod).status.phase).toBe("Running");
  expect(after(seconds, pod).status.containerStatuses).toMatchObject([{ state: { terminated } }]);
});

test.each(["1", "fail", "missing"])("a new image replaces the tag %s at once", (tag) => {
  const pod = after(5, podOf({ containers: [container("main", tag)] }));
  const changed = after(5, { ...pod, spec: { ...pod.spec, containers: [container("main", "2")] } }, 5);
  expect(changed.status.containerStatuses).toMatchObject([{ image: "app:2", ready: true }]);
});

test.each([
  [{}, "Succeeded: exit 0"],
  [{ restartPolicy: "Never" }, "Failed: exit 143"],
  [{ containers: [container("main", "missing")] }, "Failed: ImagePullBackOff"],
])("a deleted pod with %j ends as %s", (spec, expected) => {
  const pod = after(0, podOf(spec));
  expect(summary(after(0, { ...pod, metadata: { ...pod.metadata, deletionTimestamp: "now" } }))).toBe(
    expected,
  );
});

test("a pod fails at its deadline", () => {
  const pod = podOf({ activeDeadlineSeconds: 5 });
  expect(after(4, pod).status.phase).toBe("Running");
  expect(after(5, pod).status).toMatchObject({ phase: "Failed", reason: "DeadlineExceeded" });
});

test("a readiness gate holds Ready until somebody sets its condition", () => {
  const pod = after(5, podOf({ readinessGates: [{ conditionType: "lb" }] }));
  expect(ready(pod)).toMatchObject({ status: "False", reason: "ReadinessGatesNotReady" });
  pod.status.conditions?.push({ type: "lb", status: "True" });
  expect(summary(after(5, pod, 5))).toBe("Running and Ready: running");
});

describe("a missing Secret or ConfigMap", () => {
  const keysOf = async (_kind: string, name: string) => (name === "there" ? ["key"] : undefined);
  const withEnv = (more: object) => podOf({ containers: [container("main", "1", more)] });
  const withVolume = (source: object, volumeMounts = [{ name: "v" }]) =>
    podOf({ containers: [container("main", "1", { volumeMounts })], volumes: [{ name: "v", ...source }] });
  const keyRef = (secretKeyRef: object) => withEnv({ env: [{ valueFrom: { secretKeyRef } }] });
  const [runs, noEnv, noMount] = [
    "Running and Ready: running",
    "Pending: CreateContainerConfigError",
    "Pending: ContainerCreating",
  ];

  test.each([
    [keyRef({ name: "there", key: "key" }), runs, /^$/],
    [keyRef({ name: "gone", key: "key", optional: true }), runs, /^$/],
    [keyRef({ name: "there", key: "other" }), noEnv, /^couldn't find key other in Secret n\/there$/],
    [withEnv({ envFrom: [{ configMapRef: { name: "gone" } }] }), noEnv, /^configmap "gone" not found$/],
    [withVolume({ secret: { secretName: "gone" } }), noMount, /volume "v" : secret "gone" not found$/],
    [withVolume({ secret: { secretName: "gone" } }, []), runs, /^$/],
    [withVolume({ configMap: { name: "there", items: [{ key: "other" }] } }), noMount, /config key: other$/],
    [withVolume({ projected: { sources: [{ secret: { name: "gone" } }] } }), noMount, /"gone" not found$/],
  ])("case %#", async (pod, expected, message) => {
    const missing = await findMissingConfig(pod, keysOf);
    expect(missing.volume ?? missing.env.get("main") ?? "").toMatch(message);
    expect(summary(after(5, pod, 0, { missing }))).toBe(expected);
  });

  test("does not stop a pod that already runs", async () => {
    const pod = after(0, withVolume({ secret: { secretName: "gone" } }));
    expect(await findMissingConfig(pod, keysOf)).toEqual({ env: new Map() });
  });
});
