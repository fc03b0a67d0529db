import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { describeWork } from "../../cli/describe/work.js";
import { errorTypes } from "../../cli/nouns/work-filter.js";
import { commandsWith } from "../../cli/output/command-lines.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import {
  annotated,
  asExecutor,
  binding,
  configMap,
  definition,
  deployment,
  inNamespace,
  job,
  namespace,
  once,
  role,
  widget,
} from "../support/objects.js";
import { type Scenario, scenario } from "../support/scenario.js";
import { spokework } from "../support/spokework.js";

type Environment = TestEnvironment<"a">;

let env: Environment;
beforeAll(async () => {
  vi.stubEnv("KUBE_EDITOR", "sed -i.bak /example.com.hold/d");
  env = await startEnvironment({ clusters: ["a"] });
});
afterAll(() => env?.stop());

interface Problem {
  /** The error type or the reason that `describe` reports. */
  reason: string;
  cause(s: Scenario): Promise<unknown>;
  /** The step that the advice gives in words, where no command can do it. */
  byHand?(s: Scenario): Promise<unknown>;
  /** What PATH stands for. */
  files?: object[];
}

const data = configMap("data");
const changed = configMap("data", { key: "changed" });
const added = configMap("added");
const frozen = (object: any) => ({ ...object, immutable: true });
const post = async (path: string, body: object) =>
  expect((await env.clusters.a.request("POST", path, body)).status).toBe(201);
const admission = "/apis/admissionregistration.k8s.io/v1";
const only = (s: Scenario) => ({ matchLabels: { "kubernetes.io/metadata.name": s.namespace } });
const groupOf = (s: Scenario) => `${s.name}.example.com`;

async function twoGenerations(s: Scenario, first: object[], second: object[]) {
  await s.apply(first);
  await s.submit(second);
}

const problems: Record<string, Problem> = {
  "a field that someone else holds": {
    reason: "ApplyConflict",
    async cause(s) {
      await s.serverSideApply(changed);
      await s.submit([data]);
    },
  },
  "a hook that fails": {
    reason: "HookFailed",
    async cause(s) {
      await s.serverSideApply(configMap("hook", { key: "theirs" }));
      await twoGenerations(
        s,
        [data],
        [changed, annotated(configMap("hook"), { "helm.sh/hook": "pre-upgrade" })],
      );
    },
    byHand: (s) => s.serverSideApply(configMap("hook")),
  },
  "a field that another work holds": {
    reason: "OwnedByOtherWork",
    async cause(s) {
      await (await s.sibling("other")).apply([changed]);
      await s.submit([data]);
    },
    byHand: (s) => s.submit([added]),
  },
  "a manifest that is not valid": {
    reason: "Invalid",
    cause: (s) => twoGenerations(s, [data], [configMap("data", { "no key": "" }), added]),
  },
  "a changed immutable field": {
    reason: "ImmutableField",
    cause: (s) => twoGenerations(s, [frozen(data)], [frozen(changed), added]),
  },
  "a changed immutable field of a StatefulSet": {
    reason: "ImmutableField",
    async cause(s) {
      const database = (serviceName: string) => ({
        ...deployment("db", { serviceName }),
        kind: "StatefulSet",
      });
      await s.apply([database("one")]);
      const { apiVersion, kind, metadata } = await s.live(database("one"));
      const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
      await s.create({ ...configMap("precious"), metadata: { name: "precious", ownerReferences } });
      await s.submit([database("two")]);
    },
  },
  "a missing right": {
    reason: "Forbidden",
    async cause(s) {
      await s.create(role("deployer", ["get"]));
      await s.create(binding("deployer", s.namespace));
      await s.submit([data], asExecutor(s.namespace, "deployer"));
    },
    byHand: (s) => s.edit(role("deployer", []), role("deployer", ["*"])),
  },
  "a refusal by admission": {
    reason: "AdmissionDenied",
    async cause(s) {
      const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
      await s.edit(namespace(s.namespace), { metadata: { labels } });
      const pod = {
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "root" },
        spec: job("").spec.template.spec,
      };
      await twoGenerations(s, [data], [data, pod]);
    },
    byHand: (s) => s.edit(namespace(s.namespace), { metadata: { labels: null } }),
  },
  "a kind that is not served": {
    reason: "KindNotServed",
    cause: (s) => s.submit([data, widget(groupOf(s), "one")]),
    byHand: (s) => s.create(definition(groupOf(s))),
  },
  "a missing namespace": {
    reason: "NamespaceUnavailable",
    cause: (s) => s.submit([data, inNamespace(added, `${s.name}-missing`)]),
  },
  "a finalizer": {
    reason: "DeleteBlocked",
    async cause(s) {
      await s.apply([{ ...data, metadata: { name: "data", finalizers: ["example.com/hold"] } }]);
      await s.remove({ wait: false });
    },
  },
  "someone's data in a dropped namespace": {
    reason: "DeleteBlocked",
    async cause(s) {
      const own = namespace(`${s.name}-own`);
      await s.apply([data, own]);
      await s.create(inNamespace(configMap("theirs"), own.metadata.name));
      await s.submit([data]);
    },
  },
  "a Job that vanished while it ran": {
    reason: "ApplyOnceUncertain",
    async cause(s) {
      await s.apply([data, once(job("migrate"))]);
      await s.erase(job("migrate"));
    },
  },
  "a webhook that is down": {
    reason: "Unavailable",
    async cause(s) {
      const rules = [
        { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] },
      ];
      const hook = { name: "down.example.com", clientConfig: { url: "https://127.0.0.1:1/" }, rules };
      await post(`${admission}/validatingwebhookconfigurations`, {
        metadata: { name: s.name },
        webhooks: [
          { ...hook, namespaceSelector: only(s), sideEffects: "None", admissionReviewVersions: ["v1"] },
        ],
      });
      const dryRun = `/api/v1/namespaces/${s.namespace}/configmaps?dryRun=All`;
      await eventually(async () => (await env.clusters.a.request("POST", dryRun, data)).status === 500);
      await s.submit([data]);
    },
    byHand: (s) => env.clusters.a.request("DELETE", `${admission}/validatingwebhookconfigurations/${s.name}`),
  },
  "a paused work that is deleted": {
    reason: "Paused",
    async cause(s) {
      await s.apply([data]);
      await env.client.pause(s.ref, { wait: true });
      await s.remove({ wait: false });
    },
  },
  "a paused object that is dropped": {
    reason: "ObjectPaused",
    async cause(s) {
      await s.apply([data, added]);
      await s.edit(added, { metadata: { annotations: { "spokework.dev/actuation-mode": "Paused" } } });
      await s.submit([data]);
    },
  },
  "a closed sync window": {
    reason: "BlockedBySyncWindow",
    async cause(s) {
      await s.apply([data, added]);
      const never = { kind: "allow", schedule: "0 0 30 2 *", duration: "1h", manualSync: true };
      await s.submit([changed], { syncWindows: [never] });
    },
  },
  "a paused manifest": {
    reason: "ManifestPaused",
    cause: (s) =>
      twoGenerations(
        s,
        [data, added],
        [annotated(changed, { "spokework.dev/actuation-mode": "Paused" }), added],
      ),
    files: [changed],
  },
};

interface Advice {
  text: string;
  words: string[];
}

const wordsOf = (command: string): string[] =>
  [...command.matchAll(/'([^']*)'|\S+/g)].map(([word, quoted]) => quoted ?? word);

async function diagnosis(on: Environment, s: Scenario): Promise<string> {
  const [work, cluster] = await Promise.all([on.client.get(s.ref), on.client.clusters.get("a")]);
  return describeWork(work, cluster, commandsWith(undefined)).split("Diagnosis:\n")[1] ?? "";
}

/** The commands that `describe` prints under this reason, each with the words that introduce it. */
function adviceFor(on: Environment, s: Scenario, reason: string): Promise<Advice[]> {
  return eventually(async () => {
    expect((await on.client.get(s.ref)).status?.settled).toBe(true);
    const text = await diagnosis(on, s);
    const paragraph = text.split("\n\n").find((each) => each.trimStart().startsWith(`${reason}:`));
    expect(paragraph, text).toBeDefined();
    return [...paragraph!.matchAll(/^ {4}(.*):\n {6}(.*)$/gm)].map(([, lead, command]) => ({
      text: lead!,
      words: wordsOf(command!),
    }));
  });
}

/** The objects in the scenario's namespaces that are not being deleted, by UID. */
async function objectsOf(on: Environment, s: Scenario): Promise<Map<string, string>> {
  const paths = ["/api/v1/configmaps", "/api/v1/pods", "/apis/apps/v1/statefulsets", "/apis/batch/v1/jobs"];
  const lists = await Promise.all(paths.map((path) => on.clusters.a.request("GET", path)));
  const all = lists.flatMap(({ body }) => body.items.map(({ metadata }: any) => metadata));
  const here = all.filter(
    (each) => `${each.namespace}-`.startsWith(`${s.namespace}-`) && !each.deletionTimestamp,
  );
  return new Map(here.map(({ uid, name }) => [uid, name]));
}

const onlyLooks = ({ words }: Advice) =>
  ["get", "describe", "auth", "api-resources", "doctor"].includes(words[1]!);

/** Runs one piece of advice, and checks that the problem ends, and that nothing goes unless the advice said so. */
async function follow(on: Environment, s: Scenario, problem: Omit<Problem, "cause">, advice: Advice) {
  const before = await objectsOf(on, s);
  if (onlyLooks(advice) || advice.text.includes("To retry now")) await problem.byHand?.(s);
  const file = join(on.dir, `${s.name}.json`);
  writeFileSync(
    file,
    (problem.files ?? []).map((each) => JSON.stringify(inNamespace(each, s.namespace))).join("\n"),
  );
  const [program, ...args] = advice.words.map(
    (word) => ({ PATH: file, KEY_FILE: join(env.dir, "release.key") })[word] ?? word,
  );
  const { code, stderr } = await (program === "kubectl" ? on.clusters.a.kubectl(args) : on.cli(args));
  expect(code, `${advice.words.join(" ")}: ${stderr}`).toBe(0);

  await eventually(async () => {
    const work = await on.client.get(s.ref).catch((error) => void expect(error.code).toBe("NotFound"));
    if (!work) return;
    expect(await s.condition("Applied"), advice.text).toMatchObject({ status: "True" });
    expect(await diagnosis(on, s)).not.toContain(`${problem.reason}:`);
  });
  const after = await objectsOf(on, s);
  const lost = [...before].filter(([uid]) => !after.has(uid)).map(([, name]) => name);
  if (lost.length > 0) expect(advice.text, `${lost} went`).toMatch(/delet|prun/i);
  expect(lost).not.toContain("precious");
}

test("every error type has a case here", () => {
  // AgentTooOld needs a second build of the agent, and its one command only reads.
  const covered = [...Object.values(problems).map(({ reason }) => reason), "SignatureInvalid", "AgentTooOld"];
  expect(errorTypes.filter((type) => !covered.includes(type))).toEqual([]);
});

describe.concurrent("each command that describe prints ends the problem, and destroys only what it says", () => {
  test.each(Object.entries(problems))("%s", async (_name, problem) => {
    for (let index = 0, count = 1; index < count; index++) {
      const s = await scenario(env);
      await problem.cause(s);
      const advice = await adviceFor(env, s, problem.reason);
      count = advice.length;
      expect(count).toBeGreaterThan(0);
      await follow(env, s, problem, advice[index]!);
    }
  });

  test("a work without a signature", async ({ onTestFinished }) => {
    expect((await spokework(["keygen", "release"], { cwd: env.dir })).code).toBe(0);
    const agentEnv = { SPOKEWORK_TRUSTED_KEYS: join(env.dir, "release.pub") };
    const strict = await startEnvironment({ clusters: ["a"], controllerManager: false, agentEnv });
    onTestFinished(() => strict.stop());
    const s = await scenario(strict);
    await s.submit([data]);
    const problem = { reason: "SignatureInvalid", files: [data] };
    const [advice] = await adviceFor(strict, s, problem.reason);
    await follow(strict, s, problem, advice!);
    await s.appears(data);
  });

  test("a WorkSet whose name a work made by hand has taken", async () => {
    const s = await scenario(env);
    await s.apply([data, added]);
    const before = await objectsOf(env, s);
    const template = { defaultNamespace: s.namespace, adopt: true };
    await env.client.workSets.apply({
      name: s.name,
      manifests: [changed],
      spec: { clusterSelector: {}, template },
    });
    const steps = await eventually(async () => {
      const { stdout } = await env.cli(["describe", "workset", s.name]);
      expect(stdout).toContain("NameTaken");
      return stdout;
    });
    const commands = [...steps.matchAll(/ {2}(spokework .*)$/gm)].map(([, command]) => wordsOf(command!));
    expect(commands).not.toEqual([]);
    for (const [, ...args] of commands) expect((await env.cli(args)).code).toBe(0);
    await env.client.workSets.wait({ name: s.name }, { for: "Ready" });
    await s.appears(data, changed);
    const after = await objectsOf(env, s);
    expect([...before].filter(([uid]) => !after.has(uid))).toEqual([]);
  });
});
