import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { output } from "../../cli/local/run.js";
import { sopsKey } from "../render/encrypt.js";
import { chartFiles, configMap, program, writeFiles } from "../render/project.js";
import { serveFolder, startRegistry } from "../render/servers.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { startFollower } from "../support/follower.js";
import { type Files, serveRepository, TestRepository } from "../support/git.js";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";
import { operatorWrites } from "../support/store-writes.js";
import { succeed } from "../support/succeed.js";

let env: TestEnvironment<"a">;
const dir = scratchDir();
const [config, signingKey] = [join(dir, "follower.yaml"), join(dir, "team.key")];

// The cluster takes only signed works, so each test also shows that the follower signs what it applies and prunes.
beforeAll(async () => {
  await succeed(spokework(["keygen", join(dir, "team")]));
  env = await startEnvironment({
    clusters: ["a"],
    controllerManager: false,
    agentEnv: { SPOKEWORK_TRUSTED_KEYS: join(dir, "team.pub") },
  });
  await succeed(env.cli(["credential", "create", "follower", "--role", "editor", "--out", config]));
});
afterAll(async () => {
  await env?.stop();
  removeScratch(dir);
});

/** A repository and an apply set of this name. Its works and their ConfigMaps are called NAME-SUFFIX. */
function fleet(name: string) {
  const folder = join(dir, name);
  const repository = new TestRepository(join(folder, "remote"));
  mkdirSync(join(folder, "tmp"));
  const flags = ["--path=fleet", `--applyset=${name}`, `--sign=${signingKey}`];
  const ref = (suffix: string) => ({ cluster: "a", name: `${name}-${suffix}` });
  const document = (suffix: string, workload: object) => ({
    apiVersion: "spokework.dev/v1",
    kind: "ManifestWork",
    metadata: { name: `${name}-${suffix}`, namespace: "a" },
    spec: { workload },
  });
  const self = {
    folder,
    repository,
    ref,
    document,
    file(file: string, text: string): string {
      writeFileSync(join(folder, file), text);
      return join(folder, file);
    },
    work: (suffix: string, value: string, object = suffix) =>
      document(suffix, {
        manifests: [
          { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `${name}-${object}` }, data: { value } },
        ],
      }),
    /** Commits a work for each value, and removes those that are null. */
    commit(works: Record<string, string | null>, files: Files = {}, ...more: string[]): string {
      const entries = Object.entries(works).map(([suffix, value]) => [
        `fleet/${suffix}.yaml`,
        value === null ? null : self.work(suffix, value),
      ]);
      return repository.commit({ ...Object.fromEntries(entries), ...files }, ...more);
    },
    once: (more: string[] = [], variables: NodeJS.ProcessEnv = {}) =>
      spokework(["follow", ...flags, "--once", ...more], {
        env: {
          SPOKEWORK_CONFIG: config,
          SPOKEWORK_REPO: repository.url,
          TMPDIR: join(folder, "tmp"),
          ...variables,
        },
      }),
    /** Unless it is given an interval, it polls only when something wakes it. */
    async follow(more: string[] = [], variables: NodeJS.ProcessEnv = {}) {
      const settings = { SPOKEWORK_CONFIG: config, SPOKEWORK_REPO: repository.url, SPOKEWORK_INTERVAL: "1h" };
      const follower = await startFollower(folder, [...flags, ...more], { ...settings, ...variables });
      onTestFinished(async () => void (await follower.stop()));
      return follower;
    },
    set: () => env.client.applySets.get(name),
    approve: (revision: string) => succeed(env.cli(["approve", "applyset", name, "--revision", revision])),
    /** The generation of each work that the hub has and is not deleting. */
    async generations(): Promise<Record<string, number>> {
      const found: Record<string, number> = {};
      for await (const work of env.client.list({ cluster: "a" })) {
        if (work.name.startsWith(`${name}-`) && !work.tombstone)
          found[work.name.slice(name.length + 1)] = work.generation;
      }
      return found;
    },
    live: async (suffix: string, resource = "configmaps") =>
      (await env.clusters.a.request("GET", `/api/v1/namespaces/default/${resource}/${name}-${suffix}`)).body,
    /** Waits until the ConfigMaps have these values, or are gone where it is null. */
    reaches: (values: Record<string, string | null>) =>
      eventually(async () => {
        for (const [suffix, value] of Object.entries(values))
          expect((await self.live(suffix)).data?.value ?? null, suffix).toBe(value);
      }, 30_000),
  };
  return self;
}

async function overHttp({ repository, file }: ReturnType<typeof fleet>) {
  const server = await serveRepository(repository, "ci:correct-horse");
  onTestFinished(server.close);
  const login = ["--git-username=ci", `--git-password-file=${file("password", "correct-horse\n")}`];
  return { server, flags: [`--repo=${server.url}`, ...login] };
}

describe("following", () => {
  test("a push changes only what its commit changed, and an idle poll writes nothing", async () => {
    const f = fleet("push");
    const { server, flags } = await overHttp(f);
    f.commit({ a: "1", b: "1", c: "1" });
    const follower = await f.follow(flags);
    await f.reaches({ a: "1", b: "1", c: "1" });

    const revision = f.commit({ a: "2", c: null });
    await follower.wake();
    await f.reaches({ a: "2", b: "1", c: null });
    await env.client.waitUntilDeleted(f.ref("c"));
    await follower.poll();
    expect(await f.generations()).toEqual({ a: 2, b: 1 });
    expect(await f.set()).toMatchObject({ uri: server.url, revision, appliedBy: "follower" });

    const [writes, log] = [await operatorWrites(env), follower.log()];
    await follower.poll();
    expect([await operatorWrites(env), follower.log()]).toEqual([writes, log]);
    expect(await (await fetch(`${follower.http}/metrics`)).text()).toContain('up_to_date{applyset="push"} 1');
    expect(log).not.toContain("correct-horse");
    expect(await follower.stop()).toBe(0);
    expect(readdirSync(join(f.folder, "tmp"))).toEqual([]);
  });

  test("without a webhook, the next poll finds the commit", async () => {
    const f = fleet("interval");
    f.commit({ a: "1" });
    await f.follow(["--interval=200ms"]);
    f.commit({ a: "2" });
    await f.reaches({ a: "2" });
  });

  test("a renamed document keeps its objects", async () => {
    const f = fleet("rename");
    f.commit({ a: "1", old: "1" });
    const follower = await f.follow();
    await f.reaches({ old: "1" });
    const { uid } = (await f.live("old")).metadata;
    f.commit({ old: null }, { "fleet/new.yaml": f.work("new", "2", "old") });
    await follower.poll();
    await env.client.waitUntilDeleted(f.ref("old"));
    await env.client.wait(f.ref("new"));
    expect(await f.live("old")).toMatchObject({ metadata: { uid }, data: { value: "2" } });
  });

  test("a rollback outlasts other commits and a restart, until its own document changes", async () => {
    const f = fleet("rollback");
    f.commit({ a: "good", b: "1" });
    const follower = await f.follow();
    f.commit({ a: "bad" });
    await follower.poll();
    await env.client.rollback(f.ref("a"), { wait: true });
    f.commit({ b: "2" });
    await follower.poll();
    await succeed(f.once());
    expect(await f.generations()).toEqual({ a: 3, b: 2 });
    await f.reaches({ a: "good", b: "2" });
    f.commit({ a: "fixed" });
    await follower.poll();
    await f.reaches({ a: "fixed" });
  });

  test("a cluster that starts to match wakes the follower, and gets its render in the same generation", async () => {
    const f = fleet("pending");
    const workSet = {
      apiVersion: "spokework.dev/v1",
      kind: "WorkSet",
      metadata: { name: "pending-web" },
      spec: {
        clusterSelector: { matchLabels: { pending: "yes" } },
        template: { workload: { from: [{ path: "../clusters/${{ cluster.name }}.yaml" }] } },
      },
    };
    await env.client.clusters.apply({ name: "first", labels: { pending: "yes" } });
    f.repository.commit({
      "fleet/web.yaml": workSet,
      "clusters/first.yaml": configMap("pending-web", "value: first"),
      "clusters/a.yaml": configMap("pending-web", "value: a"),
    });
    await f.follow();
    await succeed(env.cli(["label", "cluster", "a", "pending=yes"]));
    await f.reaches({ web: "a" });
    expect((await env.client.workSets.get("pending-web")).generation).toBe(1);
  });

  test("a private chart is pulled, a Secret is decrypted, and another commit renders neither again", async () => {
    const f = fleet("private");
    const [helm, registry, key] = [await program("helm"), await startRegistry(f.folder), await sopsKey()];
    writeFiles(
      f.folder,
      chartFiles("web", { "templates/a.yaml": configMap("private-web", "value: pulled") }),
    );
    await output(helm, ["package", "web"], { cwd: f.folder });
    await output(helm, ["push", "--plain-http", "web-1.0.0.tgz", `oci://${registry}`], { cwd: f.folder });
    const auth = btoa("ci:registry-password");
    const guard = createServer((incoming, response) => {
      if (incoming.headers.authorization !== `Basic ${auth}`)
        return response.writeHead(401, { "www-authenticate": 'Basic realm="test"' }).end();
      const { method, headers, url } = incoming;
      return request(`http://${registry}${url}`, { method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      ).end();
    });
    await once(guard.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void guard.close());
    const host = `127.0.0.1:${(guard.address() as AddressInfo).port}`;

    const stringData = { password: "from-sops" };
    writeFiles(f.repository.folder, {
      "secret.yaml": { apiVersion: "v1", kind: "Secret", metadata: { name: "private-db" }, stringData },
    });
    await key.encrypt(f.repository.folder, "secret.yaml", "--encrypted-regex", "^stringData$");
    const from = [{ helm: { chart: `oci://${host}/web`, version: "1.0.0" } }, { path: "../secret.yaml" }];
    f.commit({ a: "1" }, { "fleet/web.yaml": f.document("web", { from }) });
    const runs = join(f.folder, "runs");
    const counting = join(f.folder, "helm");
    writeFileSync(counting, `#!/bin/sh\necho "$1" >> ${runs}\nexec ${helm} "$@"\n`, { mode: 0o755 });
    const flags = [
      `--allow-repository=oci://${host}`,
      `--registry-config=${f.file("logins.json", JSON.stringify({ auths: { [host]: { auth } } }))}`,
      `--sops-age-key-file=${f.file("keys.txt", key.env.SOPS_AGE_KEY)}`,
    ];
    const follower = await f.follow(flags, { TEST_ASSET_HELM: counting });
    expect((await f.set()).lastError).toBeUndefined();
    await env.client.wait(f.ref("web"));
    await f.reaches({ web: "pulled" });
    expect((await f.live("db", "secrets")).data).toEqual({ password: btoa("from-sops") });

    f.commit({ a: "2" });
    await follower.poll();
    expect(await f.generations()).toEqual({ a: 2, web: 1 });
    expect(readFileSync(runs, "utf8").match(/^template$/gm)).toHaveLength(1);
    expect(follower.log()).not.toMatch(/from-sops|registry-password|AGE-SECRET/);
  });

  test("a chart repository gets its password from --repository-config", async () => {
    const f = fleet("indexed");
    const [helm, served] = [await program("helm"), join(f.folder, "served")];
    writeFiles(
      f.folder,
      chartFiles("web", { "templates/a.yaml": configMap("indexed-web", "value: pulled") }),
    );
    await output(helm, ["package", "web", "--destination", served], { cwd: f.folder });
    await output(helm, ["repo", "index", served]);
    const { url } = await serveFolder(served, "ci:chart-password");
    const from = [{ helm: { chart: "web", repo: url, version: "1.0.0" } }];
    f.repository.commit({ "fleet/web.yaml": f.document("web", { from }) });
    const allow = `--allow-repository=${url}`;
    expect(await f.once([allow])).toMatchObject({ code: 2, stderr: expect.stringContaining("401") });
    const repositories = [{ name: "ours", url, username: "ci", password: "chart-password" }];
    const logins = f.file("repositories.yaml", JSON.stringify({ repositories }));
    await succeed(f.once([allow, `--repository-config=${logins}`]));
    await f.reaches({ web: "pulled" });
  });

  test("another set's document stops the commit, until --take-over moves it", async () => {
    const [owner, f] = [fleet("owner"), fleet("taker")];
    owner.commit({ a: "1" });
    await succeed(owner.once());
    f.commit({ b: "1" }, { "fleet/a.yaml": owner.work("a", "2") });
    expect(await f.once()).toMatchObject({ code: 1, stderr: expect.stringContaining("--take-over") });
    expect([await owner.generations(), await f.generations()]).toEqual([{ a: 1 }, {}]);
    await succeed(f.once(["--take-over"]));
    await owner.reaches({ a: "2" });

    owner.commit({ a: null, b: "1" });
    await succeed(owner.once());
    expect(await owner.generations()).toEqual({ a: 2, b: 1 });
  });

  test("SIGKILL leaves no copy of the repository", async () => {
    const f = fleet("sigkill");
    f.commit({ a: "1" });
    const { pid } = await f.follow();
    expect(readdirSync(join(f.folder, "tmp"))).toHaveLength(1);
    process.kill(pid, "SIGKILL");
    await eventually(() => expect(readdirSync(join(f.folder, "tmp"))).toEqual([]));
  });
});

describe("what deletes and reverts nothing", () => {
  test("a broken commit, a missing folder, a missing branch and a remote that fails", async () => {
    const f = fleet("broken");
    const { server, flags } = await overHttp(f);
    const revision = f.commit({ a: "1", b: "1" });
    const follower = await f.follow(flags);
    async function failsWith(message: string | RegExp, at = f.repository.head()): Promise<void> {
      await follower.poll();
      const { lastError, ...set } = await f.set();
      expect(lastError).toMatchObject({ revision: at, message: expect.stringMatching(message) });
      expect([set.revision, await f.generations()]).toEqual([revision, { a: 1, b: 1 }]);
    }

    f.commit({ a: "2", b: null }, { "fleet/c.yaml": "kind: [" });
    await failsWith(/^fleet\/c\.yaml:\d/);
    f.repository.commit({ fleet: null });
    await failsWith("^fleet: cannot be read");
    f.repository.git(["branch", "--move", "other"]);
    await failsWith("has no branch main", "");
    f.repository.git(["branch", "--move", "main"]);
    server.failWith = 503;
    await failsWith("cannot be fetched.*503", "");
    const writes = await operatorWrites(env);
    await follower.poll();
    expect(await operatorWrites(env)).toBe(writes);
    expect((await fetch(`${follower.http}/readyz`)).status).toBe(200);
    await f.reaches({ a: "1", b: "1" });

    server.failWith = undefined;
    f.commit({ a: "3", b: "1" });
    await follower.poll();
    await f.reaches({ a: "3", b: "1" });
    expect((await f.set()).lastError).toBeUndefined();
  });

  test("a mistyped document beside its overlay is not taken for one of the overlay's files", async () => {
    const f = fleet("beside");
    const document = f.document("web", { from: [{ kustomize: "." }] });
    const overlay = {
      "fleet/web/kustomization.yaml": { resources: ["web.yaml"] },
      "fleet/web/web.yaml": configMap("beside-web", "value: built"),
    };
    f.commit({ a: "1" }, { ...overlay, "fleet/web/work.yaml": document });
    const follower = await f.follow();
    await f.reaches({ web: "built" });
    const revision = f.commit({}, { "fleet/web/work.yaml": { ...document, apiVersion: "spokwork.dev/v1" } });
    await follower.poll();
    expect((await f.set()).lastError).toMatchObject({ revision });
    expect(await f.generations()).toEqual({ a: 1, web: 1 });

    f.commit({}, { "fleet/web/work.yaml": null });
    await follower.poll();
    await f.reaches({ a: "1", web: null });
  });

  test("an emptied folder, and a commit that drops most documents, wait for approval", async () => {
    const f = fleet("most");
    f.commit({ a: "1", b: "1", c: "1" });
    const follower = await f.follow();
    const emptied = f.commit({ a: null, b: null, c: null }, { "fleet/.keep": "" });
    await follower.poll();
    expect((await f.set()).held).toMatchObject({ revision: emptied, removals: { length: 3 } });
    expect(await f.generations()).toEqual({ a: 1, b: 1, c: 1 });

    const revision = f.commit({ a: "2" });
    expect(await f.once()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`approve applyset most --revision ${revision}`),
    });
    await follower.poll();
    expect(await f.generations()).toEqual({ a: 2, b: 1, c: 1 });
    await f.approve(revision);
    await follower.poll();
    await f.reaches({ a: "2", b: null, c: null });
  });

  test("a force-push waits for approval, and a branch that is set back changes nothing", async () => {
    const f = fleet("force");
    const first = f.commit({ a: "1", b: "1" });
    const revision = f.commit({ a: "2", c: "1" });
    const follower = await f.follow();
    f.repository.git(["reset", "--hard", first]);
    await follower.poll();
    await succeed(f.once());
    expect(follower.log()).toContain("the apply set is at a later commit");

    const rewritten = f.commit({ a: "rewritten" });
    await follower.poll();
    expect(await f.set()).toMatchObject({ revision, held: { revision: rewritten, unrelated: true } });
    expect(await f.generations()).toEqual({ a: 1, b: 1, c: 1 });
    await f.approve(rewritten);
    await follower.poll();
    await f.reaches({ a: "rewritten", b: "1", c: null });
  });

  test("two followers make each generation once, and one that is behind reverts nothing", async () => {
    const f = fleet("two");
    f.commit({ a: "0", b: "0" });
    const followers = await Promise.all([f.follow(), f.follow()]);
    f.repository.git(["branch", "behind"]);
    for (const value of ["1", "2", "3"]) {
      f.commit({ a: value, [`new${value}`]: value });
      await Promise.all(followers.map((follower) => follower.poll()));
    }
    expect(await f.generations()).toEqual({ a: 4, b: 1, new1: 1, new2: 1, new3: 1 });

    // Each now fetches while the other is still applying an earlier commit.
    for (let value = 4; value < 12; value++) {
      f.commit({ a: String(value) });
      await followers[value % 2]!.wake();
    }
    await Promise.all(followers.map((follower) => follower.poll()));
    await succeed(f.once(["--ref=behind"]));
    await f.reaches({ a: "11", new3: "3" });
    const { revision, held, lastError } = await f.set();
    expect([revision, held, lastError]).toEqual([f.repository.head(), undefined, undefined]);
    const commits = f.repository.git(["rev-list", "--reverse", "HEAD"]).split("\n");
    const order = (await env.client.history(f.ref("a"))).map(({ source }) =>
      commits.indexOf(source!.revision),
    );
    expect(order).toEqual([...new Set(order)].toSorted((a, b) => a - b));
  });

  test("a follower that is killed at any step loses no object, and the next one finishes", async () => {
    const f = fleet("killed");
    const { server, flags } = await overHttp(f);
    f.commit({ a: "0", same: "0" }, { "fleet/moving.yaml": f.work("name0", "0", "moving") });
    const next = await f.follow();
    await f.reaches({ moving: "0" });
    const { uid } = (await f.live("moving")).metadata;

    async function killWhileFetching(): Promise<void> {
      f.repository.git(["branch", "victim", "HEAD~"]);
      const victim = await f.follow([...flags, "--ref=victim"]);
      f.repository.git(["branch", "--force", "victim"]);
      const killed = new Promise<void>((resolve) => {
        server.before = () => {
          server.before = undefined;
          process.kill(victim.pid, "SIGKILL");
          resolve();
        };
      });
      await Promise.all([killed, victim.wake().catch(() => undefined)]);
    }

    const steps = [
      "fetch",
      "PlanApplySet:1",
      "BeginApplySet:1",
      "ApplyWork:1",
      "ApplyWork:2",
      "FinishApplySet:1",
    ];
    for (const [index, step] of steps.entries()) {
      const value = String(index + 1);
      const revision = f.commit(
        { a: value },
        { "fleet/moving.yaml": f.work(`name${value}`, value, "moving") },
      );
      const NODE_OPTIONS = `--import=${new URL("kill-at.js", import.meta.url)}`;
      if (step === "fetch") await killWhileFetching();
      else expect((await f.once([], { NODE_OPTIONS, KILL_AT: step })).code, step).toBe(-1);
      const finished = step.startsWith("Finish");
      expect((await f.set()).revision === revision, step).toBe(finished);
      expect(`name${index}` in (await f.generations()), step).toBe(!finished);

      await next.poll();
      expect(await f.generations(), step).toEqual({ a: index + 2, same: 1, [`name${value}`]: 1 });
      await env.client.waitUntilDeleted(f.ref(`name${index}`));
      await f.reaches({ a: value, moving: value });
      expect((await f.live("moving")).metadata.uid, step).toBe(uid);
    }
  });
});

describe("an untrusted repository", () => {
  test("only a commit of an allowed signer is applied, and the refused one is named", async () => {
    const f = fleet("signed");
    const signers = f.repository.signWithNewKey(join(f.folder, "ann"));
    f.commit({ a: "1", b: "1" }, {}, "-S");
    const follower = await f.follow([`--allowed-signers=${signers}`]);
    const stranger = f.repository.signWithNewKey(join(f.folder, "bob"));
    for (const [flags, cause] of [
      [[], "it is not signed"],
      [["-S"], "its key is not among the allowed signers"],
    ] as const) {
      const revision = f.commit({ a: "2" }, {}, ...flags);
      await follower.poll();
      expect((await f.set()).lastError).toMatchObject({ revision, message: expect.stringContaining(cause) });
      expect(await f.generations()).toEqual({ a: 1, b: 1 });
    }
    // The newest commit now counts as signed, and its unsigned parent does not matter.
    writeFileSync(signers, readFileSync(stranger), { flag: "a" });
    await follower.poll();
    await f.reaches({ a: "2" });
  });

  test("it reads none of the follower's files, reaches no other address and runs no program", async () => {
    const f = fleet("hostile");
    const { server: other } = await overHttp(fleet("unlisted"));
    const good = f.commit({ a: "1", b: "1" });
    const own = join(f.folder, "own");
    writeFiles(own, { "secret.yaml": f.work("stolen", "private-text") });
    const ran = join(f.folder, "ran");
    const follower = await f.follow(["--max-size=1"]);
    const from = (...entries: object[]) => ({ "fleet/c.yaml": f.document("c", { from: entries }) });
    const disabled = "cannot be read: submodules are not fetched, and a symbolic link must lead";

    /** A chart in the folder of documents, with a link to one of the follower's files. */
    function chartWithLink(link: string, target = join(own, "secret.yaml")): Files {
      f.repository.link(`fleet/chart/${link}`, target);
      const template = configMap("hostile-c", 'value: {{ .Files.Get "stolen" | quote }}');
      return {
        ...from({ helm: { chart: "chart" } }),
        ...chartFiles("fleet/chart", { "templates/a.yaml": template }),
      };
    }

    const attempts: [() => Files | undefined, string][] = [
      [() => chartWithLink("stolen"), `fleet/chart/stolen: ${disabled}`],
      [() => chartWithLink("templates/b.yaml"), `fleet/chart/templates/b.yaml: ${disabled}`],
      [() => chartWithLink(".helmignore"), `fleet/chart/.helmignore: ${disabled}`],
      [() => chartWithLink("charts", "../../../git"), `fleet/chart/charts: ${disabled}`],
      [() => void f.repository.link("fleet/c.yaml", join(own, "secret.yaml")), `^fleet/c.yaml: ${disabled}`],
      [() => void f.repository.link("fleet/more", own), `^fleet/more: ${disabled}`],
      [() => void f.repository.submodule("fleet/more", other.url), `^fleet/more: ${disabled}`],
      [() => from({ path: "../../git/HEAD" }), "outside the repository"],
      [() => from({ path: own }), "outside the repository|relative"],
      [
        () => ({ ...from({ kustomize: "../app" }), "app/kustomization.yaml": { resources: [other.url] } }),
        "is not under a repository that the operator has listed",
      ],
      [
        () => from({ helm: { chart: "web", repo: other.url, version: "1.0.0" } }),
        "is not under a repository that the operator has listed",
      ],
      [() => ({ large: Buffer.alloc(2 ** 21) }), "the repository is too large: the limit is 1 MiB"],
    ];
    for (const [attempt, message] of attempts) {
      const revision = f.commit({ b: null }, attempt());
      await follower.poll();
      expect((await f.set()).lastError).toMatchObject({ revision, message: expect.stringMatching(message) });
      expect(await f.generations()).toEqual({ a: 1, b: 1 });
      f.repository.git(["reset", "--hard", good]);
      f.repository.git(["clean", "-ffd"]);
    }

    // None of this is an error: it is only text, in files with odd names.
    const script = `#!/bin/sh\ntouch ${ran}\n`;
    f.repository.link("unused", own);
    f.repository.commit({
      ...from({ kustomize: "../--enable-exec" }),
      "--enable-exec/kustomization.yaml": { resources: ["--help"] },
      "--enable-exec/--help": configMap("hostile-c", "value: text"),
      "fleet/--upload-pack=x.yaml": f.work("d", "text"),
      ".gitattributes": "* filter=evil diff=evil\n",
      ".githooks/post-checkout": script,
      "fleet/HEAD": "ref: refs/heads/main\n",
      "fleet/objects/keep": "",
      "fleet/refs/keep": "",
      "fleet/config": `[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = touch ${ran}\n`,
    });
    await follower.poll();
    await f.reaches({ c: "text", d: "text", stolen: null });
    expect([other.requests, existsSync(ran)]).toEqual([[], false]);
    expect(follower.log()).not.toMatch(/private-text|spokework-follow-/);
  });
});

test.each([
  [["--repo=--upload-pack=touch"], "--repo: write an https://"],
  [["--ref=--force"], "is not a branch"],
  [["--webhook-listen=127.0.0.1:0"], "--webhook-listen needs --webhook-secret-file"],
  [["--allowed-signers=/dev/null"], "--allowed-signers: /dev/null has no key"],
])("%j is bad input", async (flags, message) => {
  const args = ["follow", "--path=fleet", "--applyset=never", ...flags];
  expect(await spokework(args, { env: { SPOKEWORK_REPO: dir } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});
