import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../../support/eventually.js";
import { type Env, failingJob, gatedJob, helm, writeLog } from "../../support/hooks.js";
import { configMap } from "../../support/objects.js";
import { type Scenario, scenario } from "../../support/scenario.js";

const app = (version: string) => configMap("app", { version });
const on = (...works: Scenario[]) => ({ dependsOn: works.map(({ name }) => ({ name })) });
const wait = { wait: true, timeoutMs: 60_000 };

function document(s: Scenario, manifests: any[], spec: any = {}) {
  const all = { defaultNamespace: s.namespace, ...spec, workload: { manifests } };
  return {
    apiVersion: "spokework.dev/v1",
    kind: "ManifestWork",
    metadata: { name: s.name, namespace: "a" },
    spec: all,
  };
}

function workSet(
  s: Scenario,
  manifests: any[],
  spec: any = {},
  rollout: any = { progressDeadline: "10m", maxFailures: 0 },
) {
  const template = document(s, manifests, spec).spec;
  return {
    apiVersion: "spokework.dev/v1",
    kind: "WorkSet",
    metadata: { name: s.name },
    spec: { clusterSelector: {}, template, rollout },
  };
}

export function dependencyCases(env: Env): void {
  const apply = (...documents: object[]) =>
    env().cli(["apply", "-f", "-"], { stdin: documents.map((each) => JSON.stringify(each)).join("\n---\n") });
  const phaseOf = async ({ name }: Scenario) => (await env().client.workSets.get(name)).status?.phase;

  test("a new generation waits for its dependency, but a repair, a rollback and a failure's successor do not", async () => {
    const s = await scenario(env());
    const base = await s.sibling("base");
    const notes = async (version: string) =>
      (await env().client.preview(s.input([app(version)], on(base)))).changes.map(({ note }) => note);
    expect(await notes("1")).toEqual([
      `it would wait for a dependency: the work ${base.name} is not on this cluster`,
    ]);
    await s.submit([app("1")], on(base));
    expect((await s.reaches("Applied", "Unknown", "WaitingForDependency")).message).toContain(base.name);
    expect(await s.live(app("1"))).toBeUndefined();
    await base.apply([configMap("base")]);
    await s.reaches("Ready", "True");
    await s.submit([configMap("app", { "not a key": "" })], on(base));
    await s.fails(app(""), "Invalid");

    await base.apply([gatedJob("base", "never")]);
    expect(await notes("3")).toEqual([""]);
    await s.apply([app("3")], on(base));
    expect(await notes("4")).toEqual([expect.stringContaining(`${base.name} is not Ready`)]);
    await s.submit([app("4")], on(base));
    await s.reaches("Applied", "Unknown", "WaitingForDependency");
    await s.erase(app("3"));
    await s.appears(app("3"), { data: { version: "3" } });
    await env().client.rollback(s.ref, { ...wait, toGeneration: 1 });
    expect(await s.live(app("1"))).toMatchObject({ data: { version: "1" } });
  });

  test("while a generation waits, an object that someone has replaced gets the enforced manifest", async () => {
    const s = await scenario(env());
    await s.apply([app("1")]);
    await s.submit([app("2")], on(await s.sibling("missing")));
    await s.reaches("Applied", "Unknown", "WaitingForDependency");
    await env().client.pause(s.ref, wait);
    await s.erase(app("1"));
    await s.create(configMap("app", { other: "value" }));
    await env().client.resume(s.ref, wait);
    await s.appears(app("1"), { data: { version: "1", other: "value" } });
  });

  test("it waits for the generation that the same apply stores, and works are deleted in reverse", async () => {
    const s = await scenario(env());
    const base = await s.sibling("base");
    const writes = writeLog(env, s);
    await base.apply([configMap("base")]);
    const manifests = [app("1"), helm(gatedJob("drain", "open-drain"), "pre-delete")];
    expect(
      (await apply(document(s, manifests, on(base)), document(base, [gatedJob("next", "open")]))).code,
    ).toBe(0);
    await s.appears(gatedJob("next", "open"));
    await eventually(async () => expect((await s.condition("Applied")).message).toContain("is not Ready"));
    await s.create(configMap("open"));
    await s.reaches("Ready", "True");
    expect(writes()).toEqual(["+base", "+next", "-base", "+app"]);

    const { stdout } = await env().cli(["delete", "work", base.name, s.name, "--cluster", "a"]);
    expect(stdout.match(/^work\/\S+/gm)).toEqual([`work/${s.name}`, `work/${base.name}`]);
    await base.waits(gatedJob("next", "open"), "WaitingForDependent");
    await s.create(configMap("open-drain"));
    await env().client.waitUntilDeleted(base.ref, wait);
    expect(writes().at(-1)).toBe("-next");
  });

  test("a cycle is refused with its path, among stored works, WorkSets and the documents of one apply", async () => {
    const a = await scenario(env());
    const [b, c] = [await a.sibling("b"), await a.sibling("c")];
    const together = await apply(document(a, [app("")], on(b)), document(b, [app("")], on(a)));
    expect(together.stderr).toContain(`${a.name} -> ${b.name} -> ${a.name}`);
    await expect(env().client.get(a.ref)).rejects.toMatchObject({ code: "NotFound" });

    await a.submit([app("")], on(b));
    expect((await apply(workSet(b, [app("")], on(c)))).code).toBe(0);
    const path = [c, a, b, c].map(({ name }) => name).join(" -> ");
    await expect(c.submit([app("")], on(a))).rejects.toThrow(path);
    expect((await apply(workSet(c, [app("")], on(a)))).stderr).toContain(path);
  });

  test("one apply can turn a dependency round, between works or WorkSets", async () => {
    for (const kind of [document, workSet]) {
      const a = await scenario(env());
      const b = await a.sibling("b");
      const version = (name: string, value: string) => [configMap(name, { version: value })];
      await apply(kind(a, version("a", "1"), on(b)), kind(b, version("b", "1")));
      await a.appears(configMap("a"));
      const writes = writeLog(env, a);
      expect(await apply(kind(b, version("b", "2"), on(a)), kind(a, version("a", "2")))).toMatchObject({
        code: 0,
      });
      await eventually(async () => (await b.live(configMap("b"))).data.version === "2");
      await b.reaches("Ready", "True");
      expect(writes()).toEqual(["+b", "+a", "~a", "~b"]);
    }
  });

  test("deleting a WorkSet can skip its delete hooks", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    await apply(workSet(s, [app("1"), helm(failingJob("backup"), "pre-delete")]));
    await s.appears(app("1"));
    expect(await env().cli(["delete", "workset", s.name, "--skip-hooks", "--wait"])).toMatchObject({
      code: 0,
    });
    expect(writes()).toEqual(["+app", "-app"]);
  });

  test("waiting for a dependency's WorkSet uses up no deadline, and a failed hook halts the rollout", async () => {
    const s = await scenario(env());
    const base = await s.sibling("base");
    await apply(workSet(base, [configMap("base", { version: "1" })]));
    await eventually(async () => (await phaseOf(base)) === "Complete");
    await env().client.workSets.pause(base.name, wait);
    const brief = { progressDeadline: "3s", maxFailures: 0 };
    await apply(
      workSet(base, [configMap("base", { version: "2" })]),
      workSet(s, [app("1")], on(base), brief),
    );
    await eventually(async () =>
      expect((await s.condition("Applied")).message).toContain("WorkSet's newest generation"),
    );
    await new Promise((resolve) => setTimeout(resolve, 3500));
    expect(await phaseOf(s)).toBe("Progressing");
    await env().client.workSets.resume(base.name);
    await eventually(async () => (await phaseOf(s)) === "Complete");

    const hooks = [helm(failingJob("migrate"), "pre-upgrade"), helm(configMap("back"), "pre-rollback")];
    await apply(workSet(base, [configMap("base"), ...hooks]));
    await eventually(async () => (await phaseOf(base)) === "Halted");
    expect((await env().client.workSets.get(base.name)).status?.failures).toMatchObject([
      { reason: "HookFailed" },
    ]);
  });

  test("a WorkSet's generation is an install on a cluster that is new to it, and a rollback only when it goes back", async () => {
    const s = await scenario(env());
    const writes = writeLog(env, s);
    const hooks = ["install", "upgrade", "rollback"].map((type) => helm(configMap(type), `pre-${type}`));
    const elsewhere = workSet(s, [app("1"), ...hooks]);
    elsewhere.spec.clusterSelector = { matchLabels: { is: "elsewhere" } };
    await apply(elsewhere);
    for (const version of ["2", "3"]) {
      await apply(workSet(s, [app(version), ...hooks]));
      await s.appears(app(version), { data: { version } });
    }
    await env().client.workSets.rollback(s.name, wait);
    await env().client.workSets.rollback(s.name, wait);
    expect(writes().filter((write) => write.startsWith("+"))).toEqual([
      "+install",
      "+app",
      "+upgrade",
      "+rollback",
      "+upgrade",
    ]);
  });
}

/** These stop the hub, so they run alone. */
export function offlineDependencyCases(env: Env): void {
  test("the agent starts a generation once its dependency is Ready, also without the hub", async () => {
    const s = await scenario(env());
    const base = await s.sibling("base");
    await base.apply([gatedJob("base", "open")]);
    await s.submit([app("1")], on(base));
    await s.reaches("Applied", "Unknown", "WaitingForDependency");
    await env().hold("hub", "SIGKILL");
    onTestFinished(() => env().release("hub"));
    expect(await s.live(app("1"))).toBeUndefined();
    await s.create(configMap("open"));
    await s.appears(app("1"));
  });
}
