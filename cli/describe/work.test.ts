import { create } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { conditions, deployment, workWith } from "../../client/works/work.fixture.js";
import { ClusterSchema } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { Work } from "../../proto/gen/spokework/v1/work_pb.js";
import { resourceError } from "../../shared/work/resource-error.js";
import { errorTypes } from "../nouns/work-filter.js";
import { commandsWith } from "../output/command-lines.js";
import { describeWork } from "./work.js";

function described(work: Work, cluster = {}, config?: string): string {
  return describeWork(work, create(ClusterSchema, { name: "edge-1", ...cluster }), commandsWith(config));
}

function withObjects(...manifests: ReturnType<typeof deployment>[]): Work {
  return workWith({ resourceStatus: { manifests } });
}

const web = "work web --cluster edge-1";
const object = "deployments.apps/web --namespace=shop";

describe("each typed error comes with a command", () => {
  const cases: Record<string, [object, string]> = {
    ApplyConflict: [
      { conflicts: [{ field: ".spec.replicas", manager: "hpa" }] },
      `spokework sync ${web} --force-conflicts`,
    ],
    OwnedByOtherWork: [{ work: "base" }, "spokework get work base --cluster edge-1 -o yaml"],
    Invalid: [{}, `spokework rollback ${web}`],
    ImmutableField: [{}, `kubectl delete ${object}`],
    Forbidden: [
      { user: "ann", verb: "patch", resource: "deployments" },
      "kubectl auth can-i --as=ann --namespace=shop -- patch deployments",
    ],
    AdmissionDenied: [{}, `spokework sync ${web}`],
    KindNotServed: [{ apiVersion: "example.com/v1" }, "kubectl api-resources --api-group=example.com"],
    NamespaceUnavailable: [{ namespace: "shop" }, "kubectl create namespace shop"],
    DeleteBlocked: [{ finalizers: ["example.com/hold"] }, `kubectl edit ${object}`],
    SignatureInvalid: [{}, "spokework apply -f PATH --name web --cluster edge-1 --sign KEY_FILE"],
    ApplyOnceUncertain: [{}, `spokework sync ${web} --rerun`],
    HookFailed: [{ phase: "pre-apply" }, `spokework sync ${web} --skip-hooks`],
    AgentTooOld: [{}, "spokework describe cluster edge-1"],
    Unavailable: [{}, "spokework doctor"],
  };
  test.each(errorTypes)("%s", (type) => {
    const [value, command] = cases[type]!;
    const error = resourceError("the cause", { case: type[0]!.toLowerCase() + type.slice(1), value } as any);
    const text = described(
      withObjects(deployment({ error, conditions: conditions(`Applied=False/${type}`) })),
    );
    expect(text).toContain(`${type}: Deployment shop/web\n    the cause`);
    expect(text.split("\n")).toContain(`      ${command}`);
  });
});

test.each([
  ["Applied=Unknown/Paused", `spokework resume ${web}`],
  ["Applied=True Paused=True/ObjectPaused", `kubectl annotate ${object} spokework.dev/actuation-mode-`],
  [
    "Applied=Unknown/Paused Paused=True/ManifestPaused",
    "spokework apply -f PATH --name web --cluster edge-1",
  ],
  ["Applied=Unknown/BlockedBySyncWindow", `spokework sync ${web}`],
  ["Applied=Unknown/WaitingForWave", `spokework wait ${web} --for Applied`],
  ["Applied=Unknown/WaitingForDefinition", `spokework wait ${web} --for Applied`],
  ["Applied=Unknown/WaitingForApply", `spokework wait ${web} --for Applied`],
  ["Applied=Unknown/Terminating", `kubectl get ${object} '--output=jsonpath={.metadata.finalizers}'`],
  ["Applied=True/AppliedOnce", `spokework sync ${web} --rerun`],
  ["Applied=False/Contested", `kubectl get ${object} --show-managed-fields --output=yaml`],
  ["Applied=True Ready=False/InProgress", `kubectl describe ${object}`],
])("an object with %s comes with %s", (state, command) => {
  expect(described(withObjects(deployment({ conditions: conditions(state) }))).split("\n")).toContain(
    `      ${command}`,
  );
});

test.each([
  ["HubBehind", "spokework apply -f PATH --name web --cluster edge-1"],
  ["StateLost", "spokework apply -f PATH --name web --cluster edge-1"],
  ["Pending", "spokework token create edge-1"],
  ["Unclaimed", `spokework delete ${web} --orphan`],
  ["ClusterOutOfTouch", "spokework doctor"],
])("a work with %s comes with %s", (reason, command) => {
  expect(described(workWith({ conditions: conditions(`Applied=Unknown/${reason}`) }))).toContain(command);
});

test("the pause that is named is the one that holds", () => {
  const held = withObjects(deployment({ conditions: conditions("Applied=Unknown/Paused") }));
  const text = described(held, { pause: { by: "ann" } });
  expect(text).toContain("spokework resume cluster edge-1");
  expect(text).not.toContain("resume work");
  const own = withObjects(
    deployment({ conditions: conditions("Applied=Unknown/Paused Paused=True/ObjectPaused") }),
  );
  expect(described(own)).not.toContain("spokework resume");
});

test("a field that is forced and contested is not told to be forced", () => {
  const error = resourceError("hpa keeps undoing it", { case: "applyConflict", value: {} });
  const text = described(
    withObjects(deployment({ error, conditions: conditions("Applied=False/Contested") })),
  );
  expect(text).toContain("Contested: Deployment shop/web\n    hpa keeps undoing it");
  expect(text).not.toContain("--force-conflicts");
});

test("a healthy work has nothing to fix", () => {
  const healthy = withObjects(
    deployment({ conditions: conditions("Applied=True Available=True Ready=True Paused=False") }),
  );
  expect(described(healthy)).not.toContain("Diagnosis");
});

test("objects that wait for the same thing are told once", () => {
  const waiting = { conditions: conditions("Applied=Unknown/WaitingForWave") };
  const text = described(
    withObjects(...Array.from({ length: 100 }, (_, n) => deployment(waiting, `web-${n}`))),
  );
  expect(text.match(/spokework wait/g)).toHaveLength(1);
  expect(text).toContain("and 80 more");
});

test("commands quote what a cluster chose, and name the config in use", () => {
  const error = resourceError("\x1b[2Jgone", { case: "immutableField", value: {} });
  const text = described(withObjects(deployment({ error }, "-x; echo $HOME")), {}, "my hub.yaml");
  expect(text).toContain("kubectl delete 'deployments.apps/-x; echo $HOME' --namespace=shop");
  expect(text).toContain(`spokework rollback ${web} --config 'my hub.yaml'`);
  expect(text).not.toContain("\x1b");
});
