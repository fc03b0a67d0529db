import { create } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { InventoryEntrySchema } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import {
  type AppliedOnce,
  AppliedOnceSchema,
  OperationSchema,
} from "../../../proto/gen/spokework/v1/report_pb.js";
import { hookOf } from "../../../shared/work/hooks.js";
import { liveObject } from "../../live/live-object.js";
import { hookRuns } from "../../model/hook-runs.js";
import type { PlanInput } from "../decision.js";
import { object } from "../items.fixture.js";
import { desire } from "../world.fixture.js";
import { hookFailed, lastExit, secretsOf } from "./failure.js";
import { planHooks, runsOf } from "./plan-hooks.js";
import { type HookItem, observeRun, withOutcome } from "./run-state.js";
import { type Presence, takesOver } from "./stages.js";

const hook = (type: string, name: string, annotations: Record<string, string>) =>
  object(type, name, { metadata: { annotations } });
const helm = (type: string, name: string, more = {}) =>
  hook(type, name, { "helm.sh/hook": "pre-install", ...more });
const argo = (type: string, name: string, more = {}) =>
  hook(type, name, { "argocd.argoproj.io/hook": "PreSync", ...more });
const policy = (value: string) => ({ "helm.sh/hook-delete-policy": value });
const ended = (type: string) => ({ conditions: [{ type, status: "True" }] });

/** What is on the cluster: nothing, the run's object, one of an earlier generation, or somebody else's. */
type Shows = "nothing" | "run" | "earlier" | "foreign";

function itemsOf(manifests: any[], shows: Record<string, Shows> = {}, status = {}): HookItem[] {
  const listed = manifests.map((manifest) => ({ object: desire([manifest])[0]!, hook: hookOf(manifest)! }));
  return hookRuns(listed, "id").map((desired) => {
    const { key, address } = desired;
    const there = shows[address.name] ?? "nothing";
    const annotations = there === "run" ? { "spokework.dev/applied-once": desired.digest } : {};
    const manifest = manifests.find(({ metadata }) => metadata.name === address.name);
    const live =
      there === "nothing" ? null : liveObject({ ...manifest, metadata: { uid: key, annotations }, status });
    const entry = create(InventoryEntrySchema, { uid: key, owned: there !== "foreign" });
    return { key, address, desired, live, entry, sharers: [] };
  });
}

function recordOf({ desired }: HookItem, state: string | undefined): AppliedOnce | undefined {
  const record = create(AppliedOnceSchema, {
    digest: desired.digest,
    unconfirmed: state === "intended",
    startedAt: 1n,
  });
  if (state === "succeeded") return withOutcome(record);
  return state === "failed"
    ? withOutcome(record, hookFailed(desired, "Failed", ""))
    : state
      ? record
      : undefined;
}

interface Given {
  shows?: Record<string, Shows>;
  states?: Record<string, string>;
  input?: Partial<PlanInput>;
  operation?: object;
  isOrdinaryToo?: boolean;
}

/** The steps and errors, in order. */
function planned(
  manifests: any[],
  { shows, states = {}, input, operation, isOrdinaryToo = false }: Given,
): string {
  const items = itemsOf(manifests, shows);
  const records = items.flatMap((item) => recordOf(item, states[item.address.name]) ?? []);
  const appliedOnce = new Map(records.map((record) => [record.digest, record]));
  const { decisions } = planHooks(runsOf(items, "install", appliedOnce), {
    input: { now: 0, spec: undefined, items: [], appliedOnce, mayPrune: true, ...input },
    operation: create(OperationSchema, { type: "install", stage: "pre-apply", ...operation }),
    objects: [],
    listed: items,
    prerequisites: [],
    isOrdinaryToo: () => isOrdinaryToo,
  });
  return decisions
    .flatMap(({ item: { address }, next }) =>
      next.is === "step"
        ? `${next.action} ${address.name}`
        : next.is === "failed"
          ? `${next.error.cause.case} ${address.name}`
          : [],
    )
    .join(", ");
}

describe("what comes next", () => {
  const [job, map] = [helm("Job.batch", "a"), helm("ConfigMap", "b")];
  const earlier: Given = { shows: { a: "earlier", b: "earlier" } };
  const ran = (a: string, b?: string): Given => ({
    shows: { a: "run", ...(b && { b: "run" as const }) },
    states: { a, ...(b && { b }) },
  });
  const cleaned = [
    helm("Job.batch", "a", policy("hook-succeeded")),
    helm("Job.batch", "b", policy("hook-failed")),
  ];
  test.each<[string, any[], Given, string]>([
    ["Helm goes by name before kind", [map, job], {}, "create a"],
    [
      "and by weight before name",
      [helm("ConfigMap", "b", { "helm.sh/hook-weight": "-1" }), job],
      {},
      "create b",
    ],
    ["and runs one at a time", [map, job], ran("running"), ""],
    ["Argo CD goes by kind before name", [argo("Job.batch", "a"), argo("ConfigMap", "b")], {}, "create b"],
    [
      "and starts a wave together",
      [argo("Job.batch", "a"), argo("Job.batch", "b")],
      ran("running"),
      "create b",
    ],
    [
      "but not the next wave",
      [argo("Job.batch", "a"), argo("Job.batch", "b", { "argocd.argoproj.io/sync-wave": "1" })],
      ran("running"),
      "",
    ],
    ["nothing follows a failure", [map, job], ran("failed"), ""],
    [
      "but on-failure",
      [hook("ConfigMap", "b", { "spokework.dev/hook": "on-failure" }), job],
      ran("failed"),
      "create b",
    ],
    ["by default an earlier object is replaced", [map], earlier, "delete b"],
    [
      "with another policy it is updated",
      [helm("ConfigMap", "b", policy("hook-failed"))],
      earlier,
      "update b",
    ],
    ["unless it is a Job", [helm("Job.batch", "a", policy("hook-failed"))], earlier, "delete a"],
    ["an ordinary manifest's object is not deleted", [map], { ...earlier, isOrdinaryToo: true }, "update b"],
    ["nor is a claim", [helm("PersistentVolumeClaim", "b")], earlier, "update b"],
    ["nor a Namespace", [helm("Namespace", "b")], earlier, "update b"],
    ["nor a CRD", [helm("CustomResourceDefinition.apiextensions.k8s.io", "b")], earlier, "update b"],
    ["nor another's object", [map], { shows: { b: "foreign" } }, "update b"],
    ["another's Job fails the hook", [job], { shows: { a: "foreign" } }, "hookFailed a"],
    ["a hook that succeeded stays for the rest of its phase", cleaned, ran("succeeded", "running"), ""],
    ["and goes at its end", cleaned, ran("succeeded", "succeeded"), "delete a"],
    ["also after a failure", cleaned, ran("succeeded", "failed"), "delete a, delete b"],
    [
      "a Job whose create is in doubt is not created again",
      [job],
      { states: { a: "intended" } },
      "applyOnceUncertain a",
    ],
    ["a ConfigMap is", [map], { states: { b: "intended" } }, "create b"],
    [
      "after a restore, a Job without a record may have run",
      [job],
      { operation: { uncertain: true } },
      "applyOnceUncertain a",
    ],
    ["nothing runs before the hub has confirmed the records", [job], { input: { unconfirmed: true } }, ""],
    ["or during a pause", [job], { input: { hold: { reason: "Paused", message: "" } } }, ""],
    ["or before the dependencies are Ready", [job], { operation: { awaitsDependencies: true } }, ""],
    ["or once hooks are skipped", [job], { operation: { skipsHooks: true } }, ""],
  ])("%s", (_name, manifests, given, expected) => {
    expect(planned(manifests, given)).toBe(expected);
  });
});

test.each<[string, string, string | undefined, Shows, object, number, string | undefined]>([
  ["a complete Job", "Job.batch", "running", "run", ended("Complete"), 1, "Ready"],
  ["also past its deadline", "Job.batch", "running", "run", ended("Complete"), 700_000, "Ready"],
  ["also if its create was in doubt", "Job.batch", "intended", "run", ended("Complete"), 1, "Ready"],
  ["a failed Job", "Job.batch", "running", "run", ended("Failed"), 1, "Failed"],
  ["one from before --rerun", "Job.batch", undefined, "run", ended("Failed"), 1, undefined],
  ["a running Job", "Job.batch", "running", "run", {}, 600_000, undefined],
  ["at its deadline", "Job.batch", "running", "run", {}, 600_001, "DeadlineExceeded"],
  ["a Job that has vanished", "Job.batch", "running", "nothing", {}, 1, "Deleted"],
  ["another Job in its place", "Job.batch", "running", "foreign", ended("Complete"), 1, "Deleted"],
  ["a Pod that is only up", "Pod", "running", "run", { phase: "Running", ...ended("Ready") }, 1, undefined],
  ["a Pod that has succeeded", "Pod", "running", "run", { phase: "Succeeded" }, 1, "Ready"],
  ["any other kind of Helm's", "Deployment.apps", "running", "run", {}, 1, "Ready"],
])("the outcome of %s", (_name, type, state, shows, status, now, expected) => {
  const item = itemsOf([helm(type, "a")], { a: shows }, status)[0]!;
  const found = observeRun(item, recordOf(item, state), { now, uncertain: false });
  expect(found?.failure?.reason ?? found?.record.outcome[0]?.reason).toBe(expected);
});

test.each<[Presence[], boolean]>([
  [[], false],
  [["present", "absent"], false],
  [["present", "present", "absent"], true],
  [["handedOver", "absent", "absent"], true],
])("objects that are %j make an upgrade: %s", (objects, expected) => {
  expect(takesOver(objects)).toBe(expected);
});

test("the exit is that of the last container to fail, also one that has been restarted", () => {
  const end = (exitCode: number, finishedAt: string) => ({ terminated: { exitCode, finishedAt } });
  const pods = [
    { status: { initContainerStatuses: [{ lastState: end(2, "12:02") }] } },
    { status: { containerStatuses: [{ state: end(1, "12:01") }, { state: end(0, "12:03") }] } },
  ];
  expect(lastExit(pods as any)?.exit).toMatchObject({ exitCode: 2, reason: "Error" });
});

test("a pod's Secrets are found in its environment and its volumes", () => {
  const containers = [
    { env: [{ valueFrom: { secretKeyRef: { name: "a" } } }], envFrom: [{ secretRef: { name: "b" } }] },
  ];
  const volumes = [{ secret: { secretName: "c" } }, { projected: { sources: [{ secret: { name: "d" } }] } }];
  expect(secretsOf({ containers, volumes } as any)).toEqual(["a", "b", "c", "d"]);
});
