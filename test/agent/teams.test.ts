import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Client, createClient } from "../../client/index.js";
import { newOperator } from "../support/callers.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { own as hook } from "../support/hooks.js";
import {
  annotated,
  asExecutor,
  binding,
  configMap,
  definition,
  forAll,
  inNamespace,
  namespace,
  role,
  secret,
  widget,
} from "../support/objects.js";
import { restartAgent, scenario } from "../support/scenario.js";
import { accepted } from "../support/succeed.js";
import { workloadSource } from "../support/workload-source.js";

// Each way out of a team that a member could write, on a real API server.

let env: TestEnvironment<"a">;
const clients: Client[] = [];
const waiting = { wait: true, timeoutMs: 90_000 };
const clusterRole = (name: string) => ({ ...role(name, ["get"]), kind: "ClusterRole" });
const readingAll = forAll({
  updateStrategy: { type: "ReadOnly" },
  feedbackRules: [{ type: "JSONPaths", jsonPaths: [{ name: "value", path: ".data.key" }] }],
});

beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a"], audit: true, controllerManager: false });
  await accepted(env.clusters.a.request("POST", "/api/v1/namespaces", namespace("outside")));
});
afterAll(async () => {
  for (const client of clients) client.close();
  await env?.stop();
});

/** A team with a namespace, an editor and a work, all of this name. */
async function newTeam(name: string, limits: object = {}, home = name) {
  const s = await scenario(env, name, home);
  const setLimits = (changed: object) =>
    env.client.teams.apply({
      name,
      spec: { clusterSelector: {}, namespaces: [home], ...limits, ...changed },
    });
  await setLimits({});
  const hub = { endpoint: env.endpoint, stub: env.client.connection.stub };
  const member = await createClient(await newOperator(hub, name, "editor", { team: name }));
  clients.push(member);
  return {
    ...s,
    member,
    setLimits,
    submit: (manifests: any[], spec?: any) => member.apply(s.input(manifests, spec)),
    apply: (manifests: any[], spec?: any) => member.apply(s.input(manifests, spec), waiting),
    preview: async (manifests: any[], spec?: any) => (await member.preview(s.input(manifests, spec))).changes,
    /** As a WorkSet with an override, whose result only the agent can judge. */
    submitUnseen(
      manifests: any[],
      template: any = {},
      operation: object = { op: "add", path: "/adopt", value: true },
    ) {
      const overrides = [{ clusterSelector: {}, patch: [Buffer.from(JSON.stringify(operation))] }];
      const spec = { clusterSelector: {}, template: { defaultNamespace: home, ...template }, overrides };
      return member.workSets.apply({ name, manifests, spec });
    },
    async isRefused(object: any, why: string): Promise<void> {
      await eventually(async () => {
        const error = await s.fails(object, "Forbidden");
        expect(error).toMatchObject({ refusedBy: "Team", message: expect.stringContaining(why) });
      });
    },
  };
}

/** The agent's requests of any kind that name the object, or watch it by name. */
function requestsFor({ metadata }: any): any[] {
  return env.clusters.a
    .auditEvents()
    .filter(
      ({ user, objectRef }) => user.username === "spokework-agent" && objectRef?.name === metadata.name,
    );
}

const shown = (value: unknown): string =>
  JSON.stringify(value, (_key, each) => {
    if (typeof each === "bigint") return `${each}`;
    return each?.type === "Buffer"
      ? Buffer.from(each.data).toString()
      : each instanceof Uint8Array
        ? Buffer.from(each).toString()
        : each;
  });

describe.concurrent("a member cannot leave its team through", () => {
  test("a cluster-scoped kind that is given a namespace", async () => {
    const team = await newTeam("scoped");
    const crd = definition("scoped.example");
    await team.create({ ...crd, spec: { ...crd.spec, scope: "Cluster" } });
    const custom = inNamespace(widget("scoped.example", "global-widget"), team.namespace);
    const builtIn = inNamespace(clusterRole("global-role"), team.namespace);

    await expect(team.submit([builtIn])).rejects.toMatchObject({
      code: "PermissionDenied",
      message: expect.stringContaining("ClusterRole is cluster-scoped"),
    });
    await team.submitUnseen([custom, builtIn, configMap("inside")]);
    for (const object of [custom, builtIn]) await team.isRefused(object, "is cluster-scoped");
    await team.appears(configMap("inside"));
    expect([custom, builtIn].flatMap(requestsFor)).toEqual([]);

    await team.setLimits({ clusterResources: [{ group: "scoped.example", kind: "Widget" }] });
    await team.waits(custom, "Applied");
    expect(requestsFor(custom)).not.toEqual([]);
    await team.isRefused(builtIn, "is cluster-scoped");
  });

  test("an override that changes the namespace", async () => {
    const team = await newTeam("override");
    const moved = configMap("moved-by-override");
    await team.submitUnseen([moved], {}, { op: "replace", path: "/defaultNamespace", value: "outside" });
    await team.isRefused(moved, "the namespace outside is outside team override");
    expect(requestsFor(moved)).toEqual([]);

    const leaving = team.submitUnseen([moved], {}, { op: "add", path: "/team", value: "" });
    await expect(leaving).rejects.toThrow("a template cannot name a team");
  });

  test("a placeholder that changes the namespace", async () => {
    const team = await newTeam("placeholder");
    await env.client.clusters.apply({ name: "a", spec: { values: { target: "outside" } } });
    const moved = inNamespace(configMap("moved-by-value"), "${{ cluster.values.target }}");
    await team.member.workSets.apply({
      name: team.name,
      manifests: [moved],
      spec: { clusterSelector: {}, substitute: true },
    });
    await team.isRefused(moved, "the namespace outside");
    expect(requestsFor(moved)).toEqual([]);
  });

  test("a hook", async () => {
    const team = await newTeam("hook");
    const before = hook(inNamespace(configMap("hook-outside"), "outside"), "pre-apply");
    const after = configMap("after-the-hook");
    await expect(team.submit([before, after])).rejects.toThrow("the namespace outside");
    expect(await team.preview([before, after])).toContainEqual(
      expect.objectContaining({
        action: "run",
        error: expect.objectContaining({ message: expect.stringContaining("outside") }),
      }),
    );

    await team.submitUnseen([before, after]);
    await eventually(async () =>
      expect((await team.condition("Applied")).message).toContain("the namespace outside"),
    );
    expect(requestsFor(before)).toEqual([]);
    expect(await team.live(after)).toBeUndefined();

    // The refused generation does not block the next.
    await team.submitUnseen([after]);
    await team.appears(after);
  });

  test("ReadOnly with feedback, or a diff", async () => {
    const team = await newTeam("reader");
    const platform = await scenario(env, "reader-platform", "outside");
    const unheld = inNamespace(configMap("unheld", { key: "planted" }), "outside");
    // The agent has this one in its cache.
    const watched = inNamespace(configMap("watched", { key: "planted" }), "outside");
    const inside = configMap("readable", { key: "its-own" });
    await Promise.all([team.create(unheld), platform.apply([watched]), team.create(inside)]);
    const [askUnheld, askWatched] = [unheld, watched].map((each) => ({ ...each, data: {} }));
    const unserved = { ...askUnheld, apiVersion: "v9" };

    const changes = [...(await team.preview([askUnheld, askWatched])), ...(await team.preview([unserved]))];
    expect(changes.map(({ error }) => error?.cause.case)).toEqual([
      "forbidden",
      "forbidden",
      "kindNotServed",
    ]);
    await team.submitUnseen([askUnheld, askWatched, inside], readingAll, {
      op: "add",
      path: "/adopt",
      value: false,
    });
    for (const object of [unheld, watched]) {
      await team.isRefused(object, "the namespace outside");
      expect(await team.statusOf(object)).toMatchObject({ uid: "", Available: { status: "Unknown" } });
    }
    await eventually(async () => expect(shown(await team.status())).toContain("its-own"));
    expect(shown([changes, await team.status()])).not.toContain("planted");
    expect(requestsFor(unheld)).toEqual([]);
  });

  test("lookup, or the record of a Helm release", async () => {
    const team = await newTeam("lookup");
    const release = { name: "app", namespace: team.namespace };
    const marks = {
      "meta.helm.sh/release-name": release.name,
      "meta.helm.sh/release-namespace": release.namespace,
    };
    const ofRelease = (name: string, place: string, value: string) => {
      const object = inNamespace(annotated(secret(name, { stringData: { key: value } }), marks), place);
      return {
        ...object,
        metadata: { ...object.metadata, labels: { "app.kubernetes.io/managed-by": "Helm" } },
      };
    };
    const [inside, outside] = [
      ofRelease("own-secret", team.namespace, "own"),
      ofRelease("far-secret", "outside", "far"),
    ];
    // Whoever may write Secrets in the namespace can write such a record.
    const manifest = [inside, outside]
      .map((each) => JSON.stringify({ ...each, stringData: {} }))
      .join("\n---\n");
    const content = gzipSync(
      JSON.stringify({ ...release, version: 1, info: { status: "deployed" }, manifest }),
    );
    const labels = { owner: "helm", name: release.name, status: "deployed", version: "1" };
    const record = secret("", {
      type: "helm.sh/release.v1",
      stringData: { release: content.toString("base64") },
    });
    for (const object of [
      inside,
      outside,
      { ...record, metadata: { name: "sh.helm.release.v1.app.v1", labels } },
    ])
      await team.create(object);

    async function foundBy(client: Client, ofRelease = release): Promise<string[]> {
      let found: any[] = [];
      const wanted = {
        release: ofRelease,
        apiVersion: "v1",
        kind: "Secret",
        namespace: "outside",
        name: "far-secret",
      };
      const from = workloadSource(
        "1",
        async ({ objects }) => {
          found = await objects(wanted);
          return [configMap("rendered")];
        },
        { releases: [ofRelease] },
      );
      await client.preview({ ...team.ref, from, spec: { defaultNamespace: team.namespace, adopt: true } });
      return found.map(({ metadata }) => metadata.name).sort();
    }
    expect(await foundBy(team.member)).toEqual(["own-secret"]);
    await expect(foundBy(team.member, { name: "app", namespace: "outside" })).rejects.toThrow(
      "the namespace outside",
    );
    expect(requestsFor(outside)).toEqual([]);
    expect(await foundBy(env.client)).toEqual(["far-secret", "own-secret"]);
  });

  test("adoption, force or sharing, in a namespace that two teams have", async () => {
    const [first, second] = [await newTeam("holder", {}, "common"), await newTeam("taker", {}, "common")];
    const platform = await scenario(env, "common-platform", "common");
    const [theirs, platforms] = [
      configMap("theirs", { key: "planted" }),
      configMap("platforms", { key: "planted" }),
    ];
    await Promise.all([first.apply([theirs], { createNamespace: true }), platform.apply([platforms])]);
    const before = await Promise.all([theirs, platforms].map(first.live));
    const claims = [theirs, platforms].map((each) => ({ ...each, data: { key: "taken", more: "shared" } }));

    const forced = forAll({ updateStrategy: { serverSideApply: { force: true } } });
    for (const spec of [{}, { adopt: true }, forced, readingAll]) {
      expect(shown(await second.preview(claims, spec))).not.toContain("planted");
      await second.submit(claims, spec);
      for (const object of claims)
        await second.isRefused(object, "a work outside team taker holds this object");
      await second.member.sync(second.ref, { forceConflicts: true });
      await second.reconcile();
      expect(shown(await second.status())).not.toMatch(/planted|holder|common-platform/);
    }
    await second.member.delete(second.ref, waiting);
    expect(await Promise.all([theirs, platforms].map(first.live))).toEqual(before);
    await first.reconcile();
    await first.reaches("Applied", "True");

    // Listing an object neither holds up its deletion nor inherits it. Both may ask for the namespace to exist.
    await second.submit([claims[0]], { createNamespace: true });
    await second.isRefused(theirs, "holds this object");
    await first.member.delete(first.ref, waiting);
    const created = await second.appears(theirs, { data: { key: "taken" } });
    expect(created.metadata.uid).not.toBe(before[0].metadata.uid);
    await second.reaches("Applied", "True");
  });

  test("the metadata of its Namespace, once a work in no team holds that", async () => {
    const team = await newTeam("labeller", { namespaces: ["labeller-app"] });
    const platform = await scenario(env, "labeller-platform", "outside");
    const spec = { defaultNamespace: "labeller-app", createNamespace: true };
    const home = namespace("labeller-app");
    await team.apply([configMap("labelled")], spec);
    await platform.apply([{ ...home, metadata: { ...home.metadata, labels: { level: "restricted" } } }]);
    await team.member.sync(team.ref, waiting);

    const managedNamespaceMetadata = { labels: { exempt: "true" } };
    for (const options of [{}, forAll({ updateStrategy: { type: "CreateOnly" } })]) {
      await team.submit([configMap("labelled")], { ...spec, managedNamespaceMetadata, ...options });
      await team.isRefused(home, "a work outside team labeller holds this object");
    }
    expect((await team.live(home)).metadata.labels).not.toHaveProperty("exempt");
  });

  test("an executor", async () => {
    const team = await newTeam("executor", { serviceAccount: { namespace: "executor", name: "deployer" } });
    await team.create(role("deployer", ["get", "create", "patch", "delete"]));
    await team.create(binding("deployer", team.namespace));
    const [allowed, denied] = [
      configMap("as-deployer"),
      secret("past-its-rights", { stringData: { key: "v" } }),
    ];
    const other = asExecutor("kube-system", "namespace-controller");

    await expect(team.submit([allowed], other)).rejects.toThrow(
      "runs as executor/deployer, and cannot name the executor",
    );
    await team.submitUnseen([allowed], {}, { op: "add", path: "/executor", value: other.executor });
    await team.isRefused(allowed, "cannot name the executor kube-system/namespace-controller");
    expect(requestsFor(allowed)).toEqual([]);

    await team.submitUnseen([allowed, denied]);
    await team.appears(allowed);
    const user = "system:serviceaccount:executor:deployer";
    await eventually(async () =>
      expect(await team.fails(denied, "Forbidden")).toMatchObject({ refusedBy: "RBAC", user }),
    );
    expect((await team.preview([allowed, denied]))[1]?.error?.cause.value).toMatchObject({
      refusedBy: "RBAC",
      user,
    });
    const users = [allowed, denied]
      .flatMap(requestsFor)
      .filter(({ verb }) => verb !== "list" && verb !== "watch");
    expect(new Set(users.map(({ impersonatedUser }) => impersonatedUser?.username))).toEqual(new Set([user]));

    await team.setLimits({ serviceAccount: undefined });
    await team.appears(denied);
  });

  test("an apply set's prune", async () => {
    const [team, other] = [await newTeam("pruner"), await newTeam("bystander")];
    const theirs = other.input([configMap("not-pruned")], {});
    await other.member.applySets.apply({ name: "bystander", works: [theirs] });
    await other.appears(configMap("not-pruned"));
    const everything = { prune: true, allowRemoval: true, takeOver: true };
    const ours = team.input([configMap("pruned")], {});

    for (const content of [
      { name: "bystander", works: [ours] },
      { name: "pruner", works: [{ ...ours, name: other.name }] },
      { name: "pruner", clusters: [{ name: "a" }] },
    ])
      await expect(team.member.applySets.apply(content, everything)).rejects.toMatchObject({
        code: "PermissionDenied",
      });
    await team.member.applySets.apply({ name: "pruner", works: [ours] });
    await team.appears(configMap("pruned"));
    await team.member.applySets.apply({ name: "pruner" }, everything);
    await team.vanishes(configMap("pruned"));
    await other.reconcile();
    expect(await other.live(configMap("not-pruned"))).toBeDefined();
  });

  test("the agent's own namespace, even with every namespace", async () => {
    const team = await newTeam("wildcard", { namespaces: ["*"] });
    const objects = [
      inNamespace(configMap("beside-the-agent"), "spokework-system"),
      namespace("spokework-system"),
    ];
    await team.submit(objects);
    for (const object of objects) await team.isRefused(object, "the agent's own");
    expect(requestsFor(objects[0])).toEqual([]);
  });

  test("the deletion of a CRD that has instances elsewhere", async () => {
    const clusterResources = [{ group: "apiextensions.k8s.io", kind: "CustomResourceDefinition" }];
    const team = await newTeam("cascade", { clusterResources });
    const crd = definition("cascade.example");
    await team.apply([crd], { deleteOption: { cascadeForeign: true } });
    await eventually(() => team.create(inNamespace(widget("cascade.example", "far-widget"), "outside")));
    await team.member.delete(team.ref);
    expect(await team.fails(crd, "DeleteBlocked")).toMatchObject({
      foreignObjects: ["objects outside the team"],
    });
    expect((await team.live(crd)).metadata.deletionTimestamp).toBeUndefined();
  });
});

describe("a team", () => {
  test("creates its own namespaces, and depends on any work", async () => {
    const team = await newTeam("builder", { namespaces: ["builder-*"] });
    const platform = await scenario(env, "builder-platform", "outside");
    const spec = {
      defaultNamespace: "builder-one",
      createNamespace: true,
      dependsOn: [{ name: platform.name }],
    };
    await team.submit([namespace("builder-two"), configMap("first")], spec);
    await team.reaches("Applied", "Unknown", "WaitingForDependency");
    await platform.apply([configMap("builder-needs")]);
    await team.reaches("Ready", "True");
    await team.appears(inNamespace(configMap("first"), "builder-one"));
    // Its own deletion, which it has paused, holds up no other.
    await team.member.pause(team.ref, waiting);
    await team.member.delete(team.ref);
    await platform.remove();
    await expect(team.submit([namespace("other")])).rejects.toThrow(
      "the namespace other is outside team builder",
    );
  });

  test("takes a running work over without a write", async () => {
    const team = await newTeam("heir");
    const running = configMap("running");
    await env.client.apply(team.input([running], {}), waiting);
    const before = await team.live(running);
    const { work } = await env.client.apply(team.input([running], { team: "heir" }), waiting);
    expect(work).toMatchObject({ team: "heir", generation: 1 });
    await team.member.sync(team.ref, waiting);
    expect(await team.live(running)).toEqual(before);
    await team.member.delete(team.ref, waiting);
    expect(await team.live(running)).toBeUndefined();
  });

  test("that is narrowed or deleted loses no object, and changes none, across a restart without the hub", async () => {
    const team = await newTeam("narrowed", { namespaces: ["narrowed", "outside"] });
    const [kept, lost] = [configMap("still-its-own"), inNamespace(configMap("no-longer-its-own"), "outside")];
    await team.apply([kept, lost]);
    await team.setLimits({ namespaces: ["narrowed"] });
    await team.isRefused(lost, "the namespace outside");
    const earlier = requestsFor(lost).length;

    await env.hold("hub");
    await env.hold("agent-a", "SIGKILL");
    await team.erase(kept);
    await team.erase(lost);
    await env.release("agent-a");
    await team.appears(kept);
    await env.release("hub");
    await eventually(() => team.reconcile());
    expect(requestsFor(lost)).toHaveLength(earlier);
    expect(await team.live(lost)).toBeUndefined();

    await team.setLimits({});
    const repaired = await team.appears(lost, { data: { key: "value" } });
    await team.reaches("Applied", "True");
    await team.setLimits({ namespaces: ["narrowed"] });
    await team.isRefused(lost, "the namespace outside");
    await team.apply([kept]);
    expect((await team.condition("Applied")).message).toContain(
      "left in place, as they are outside the team's limits",
    );
    expect(await team.live(lost)).toEqual(repaired);

    await restartAgent(env, () => env.client.teams.delete(team.name));
    await team.isRefused(kept, "team narrowed has been deleted");
    await expect(team.member.get(team.ref)).rejects.toThrow("there is no such team");
    const { leftBehind } = await env.client.delete(team.ref, waiting);
    expect(leftBehind).toMatchObject([
      { reason: "OutsideTeam", message: expect.stringContaining("still-its-own") },
    ]);
    expect(await team.live(kept)).toBeDefined();
  });
});
