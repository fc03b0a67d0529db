// One chart goes through its whole life twice: under the real Helm on one cluster, and under Spokework on another.
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { agentUser } from "../../cli/local/control-plane.js";
import { run } from "../../cli/local/run.js";
import { startControlPlane, type TestCluster, type TestControlPlane } from "../support/control-plane.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { accepted, succeed } from "../support/succeed.js";
import { program } from "./project.js";

const chart = join(import.meta.dirname, "charts", "store");
const collections = [
  ...["configmaps", "secrets", "services", "serviceaccounts"].map(
    (name) => `/api/v1/namespaces/store/${name}`,
  ),
  "/apis/apps/v1/namespaces/store/deployments",
  "/apis/batch/v1/namespaces/store/jobs",
  "/apis/store.example/v1/namespaces/store/widgets",
  "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
];
const audit = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { level: "RequestResponse", namespaces: ["store"], verbs: ["create", "update", "patch", "delete"] },
  ],
};

/** What Kubernetes adds to a namespace, and Helm's record of the release. */
const notOfTheChart = /^(default|kube-root-ca\.crt|sh\.helm\.release\..*)$/;

/** Hooks as they start and finish, with one `objects` for each run of writes to ordinary objects. */
function historyOf(events: any[]): string[] {
  const lines = events
    .toSorted((a, b) => a.requestReceivedTimestamp.localeCompare(b.requestReceivedTimestamp))
    .flatMap(({ user, userAgent, objectRef, requestURI, responseStatus, responseObject }) => {
      const { name = "" } = objectRef;
      if (responseStatus.code >= 300 || requestURI.includes("dryRun")) return [];
      if (objectRef.resource === "jobs" && objectRef.subresource === "status")
        return responseObject.status.completionTime ? `${name} finished` : [];
      if (user.username !== agentUser && !/^helm/i.test(userAgent)) return [];
      if (objectRef.resource === "namespaces" || notOfTheChart.test(name)) return [];
      if (!name.startsWith("hook-")) return "objects";
      return responseStatus.code === 201 ? name : [];
    });
  return lines.filter((line, index) => line !== "objects" || lines[index - 1] !== line);
}

/** Reads a cluster in a form that can be compared with another's. */
function observe(cluster: TestCluster) {
  const seen = new Map<string, string[]>();
  /** UIDs and generated values differ between clusters. What must agree is when they change, and when they come back. */
  function ordinal(place: string, value: string): number {
    seen.set(place, [...new Set([...(seen.get(place) ?? []), value])]);
    return seen.get(place)!.indexOf(value) + 1;
  }
  const withoutOurs = (entries = {}) =>
    Object.fromEntries(Object.entries(entries).filter(([key]) => !key.startsWith("spokework.dev/")));

  function comparable(key: string, { metadata, status: _status, ...content }: any) {
    const { uid, labels, annotations } = metadata;
    if (key.startsWith("secrets/"))
      for (const field in content.data) content.data[field] = ordinal(`${key} ${field}`, content.data[field]);
    const object = { ...content, labels: withoutOurs(labels), annotations: withoutOurs(annotations) };
    // A Job has its UID in its labels and selector.
    return { ...JSON.parse(JSON.stringify(object).replaceAll(uid, "UID")), uid: ordinal(key, uid) };
  }

  let eventsRead = 0;
  return {
    async objects(): Promise<Record<string, any>> {
      const objects: Record<string, any> = {};
      for (const path of collections)
        for (const item of (await accepted(cluster.request("GET", path))).items) {
          const key = `${path.split("/").at(-1)}/${item.metadata.name}`;
          if (!notOfTheChart.test(item.metadata.name)) objects[key] = comparable(key, item);
        }
      return objects;
    },
    history: () => historyOf(cluster.auditEvents().slice(eventsRead)),
    forgetHistory() {
      eventsRead = cluster.auditEvents().length;
    },
  };
}

let env: TestEnvironment<"a">;
let helmCluster: TestControlPlane;
let underHelm: ReturnType<typeof observe>;
let underSpokework: ReturnType<typeof observe>;

beforeAll(async () => {
  await Promise.all([
    startEnvironment({ clusters: ["a"], pods: true, audit }).then((started) => (env = started)),
    startControlPlane({ pods: true, audit }).then((started) => (helmCluster = started)),
  ]);
  [underHelm, underSpokework] = [observe(helmCluster), observe(env.clusters.a)];
  await eventually(async () => {
    const { capabilities } = await env.client.api.render.getRenderInputs({ cluster: "a", name: "store" });
    expect(capabilities).not.toEqual({});
  });
});
afterAll(() => Promise.all([env?.stop(), helmCluster?.stop()]));

/**
 * Runs a command of each tool, expects the same history and the same objects, and gives them. They differ in one way:
 * Helm leaves a hook's object for ever, and Spokework deletes it with the work.
 */
async function both(helmArgs: string[], spokeworkArgs: string[], deletedHooks?: RegExp) {
  for (const side of [underHelm, underSpokework]) side.forgetHistory();
  const helmEnv = { HOME: env.dir, KUBECONFIG: helmCluster.kubeconfig };
  await Promise.all([
    succeed(run(await program("helm"), [...helmArgs, "-n", "store"], { env: helmEnv })),
    succeed(env.cli([...spokeworkArgs, "--cluster", "a", "--wait"])),
  ]);
  if (spokeworkArgs[0] !== "delete") await env.client.wait({ cluster: "a", name: "store" }, { for: "Ready" });
  // Both tools delete in the background.
  const objects = await eventually(async () => {
    const expected = await underHelm.objects();
    for (const key in expected) if (deletedHooks?.test(key)) delete expected[key];
    expect(await underSpokework.objects()).toEqual(expected);
    return expected;
  }, 20_000);
  const history = underHelm.history();
  expect(underSpokework.history()).toEqual(history);
  return { objects, history };
}

function release(verb: "install" | "upgrade", values: string) {
  const flags = ["--create-namespace", "--set", values];
  // Without --wait, Helm may look for the kind of the custom resource before its CRD is served.
  return both(
    [verb, "store", chart, ...flags, ...(verb === "install" ? ["--wait"] : [])],
    ["apply", "--helm", chart, "--name", "store", "-n", "store", ...flags],
  );
}

const job = (event: string): string[] => [`hook-${event}`, `hook-${event} finished`];
const around = (action: string): string[] => [
  ...["hook-runner", ...job(`pre-${action}`)],
  "objects",
  ...["hook-runner", ...job(`post-${action}`)],
];

test("install", async () => {
  const { objects, history } = await release("install", "global.version=1");
  expect(history).toEqual([
    ...[
      "hook-runner",
      ...job("pre-install"),
      "hook-root-password",
      "hook-z-zero",
      "hook-b-nine",
      "hook-a-ten",
    ],
    "objects",
    ...["hook-runner", "hook-db-schema", ...job("post-install")],
  ]);
  expect(objects["configmaps/facts"].data).toMatchObject({ policy_v1: "true", policy_v1beta1: "false" });
  expect(objects).toHaveProperty("widgets/banner");
});

test("an upgrade keeps the passwords, and draws other random values again", async () => {
  const { objects, history } = await release("upgrade", "global.version=2,legacy=false,cache.enabled=true");
  expect(history).toEqual(expect.arrayContaining([...around("upgrade"), "hook-cache-schema"]));
  expect(objects).toMatchObject({
    "secrets/db": { data: { password: 1 } },
    "secrets/hook-root-password": { data: { password: 1 } },
    "secrets/session": { data: { key: 2 } },
  });
  expect(objects).not.toHaveProperty("configmaps/legacy");
});

test("a second upgrade replaces the hooks that the first left", async () => {
  const { objects } = await release("upgrade", "global.version=3,cache.enabled=true");
  expect(objects).toMatchObject({
    "jobs/hook-pre-upgrade": { uid: 2 },
    "secrets/cache": { data: { password: 1 } },
  });
});

test("a rollback runs its own hooks, and brings back the values that were drawn then", async () => {
  const { objects, history } = await both(
    ["rollback", "store", "1"],
    ["rollback", "work", "store", "--to-generation", "1"],
  );
  expect(history).toEqual(around("rollback"));
  expect(objects["secrets/session"].data).toEqual({ key: 1 });
  expect(objects).toHaveProperty("configmaps/kept");
  expect(objects).not.toHaveProperty("secrets/cache");
});

test("uninstall leaves the CRD and what is marked to be kept", async () => {
  const stillListed = /\/hook-(?!cache-schema)/;
  const { objects, history } = await both(["uninstall", "store"], ["delete", "work", "store"], stillListed);
  expect(history).toEqual(around("delete"));
  expect(Object.keys(objects)).toEqual(
    expect.arrayContaining(["configmaps/kept", "customresourcedefinitions/widgets.store.example"]),
  );
  expect(objects).not.toHaveProperty("deployments/web");
});
