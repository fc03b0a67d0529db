import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { toJsonString } from "@bufbuild/protobuf";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { output } from "../../cli/local/run.js";
import { loadConfig } from "../../client/calls/config.js";
import { type Client, createClient } from "../../client/index.js";
import { PreviewSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { sopsKey } from "../render/encrypt.js";
import { chartFiles, type Files, loggingProgram, project, configMap as template } from "../render/project.js";
import { serveFolder } from "../render/servers.js";
import { outcomeOf } from "../support/callers.js";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { eventually } from "../support/eventually.js";
import { helm } from "../support/hooks.js";
import { configMap, definition, forAll, secret, widget } from "../support/objects.js";
import { accepted, succeed } from "../support/succeed.js";

const password = "planted-password";
const encoded = Buffer.from(password).toString("base64");
let env: TestEnvironment<"a">;
let config: string;
let previewer: Client;

beforeAll(async () => {
  env = await startEnvironment({ clusters: ["a"], controllerManager: false });
  config = join(env.dir, "previewer.yaml");
  await succeed(env.cli(["credential", "create", "pr", "--role", "previewer", "--out", config]));
  // Through a replica that has to pass each question on.
  previewer = await createClient({
    ...(await loadConfig(config)),
    address: (await env.addHub("hub-2")).address,
  });
  await env.client.clusters.apply({ name: "a", labels: { tier: "edge" } });
  await eventually(async () => {
    const { clusters } = await env.client.api.render.getRenderInputs({ name: "any", cluster: "a" });
    expect(clusters[0]?.capabilitiesDigest).toBeTruthy();
  });
});
afterAll(async () => {
  previewer?.close();
  await env?.stop();
});

const applied = (name: string, manifests: object[]) =>
  env.client.apply({ cluster: "a", name, manifests }, { wait: true });
const create = (resource: string, object: object) =>
  accepted(env.clusters.a.request("POST", `/api/v1/namespaces/default/${resource}`, object));

/** A preview as text, with the objects decoded. */
async function previewed(client: Client, name: string, manifests: object[], spec = {}): Promise<string> {
  const preview = await client.preview({ cluster: "a", name, manifests, spec });
  const objects = preview.changes.flatMap(({ before, after }) => [before, after]);
  return toJsonString(PreviewSchema, preview) + Buffer.concat(objects).toString();
}

/** An editor can tell the right guess from a wrong one. A previewer gets one answer to both, which this returns. */
async function answerToGuesses(ask: (client: Client, guess: string) => Promise<string>): Promise<string> {
  const answers = (client: Client) =>
    Promise.all(
      [password, "another-password"].map(async (guess) =>
        (await ask(client, guess)).replaceAll(guess, "GUESS"),
      ),
    );
  expect(new Set(await answers(env.client)).size).toBe(2);
  const [right, wrong] = await answers(previewer);
  expect(right).toBe(wrong);
  expect(right).not.toContain(encoded);
  return right!;
}

describe("a preview does not depend on a Secret's value", () => {
  const db = (value: string, more = {}) => secret("db", { stringData: { password: value, ...more } });
  const hook = helm(configMap("migrate"), "pre-upgrade");
  const carrier = (value: string, kind = "Secret") =>
    widget("preview.test", "carrier", { inner: { apiVersion: "v1", kind, stringData: { password: value } } });

  beforeAll(async () => {
    await applied("db", [db(password), hook]);
    await applied("carrier", [definition("preview.test"), carrier(password)]);
    await create("secrets", secret("foreign", { stringData: { password } }));
  });

  test("in the work's own Secret, whose change would also run a hook", async () => {
    const answer = await answerToGuesses((client, guess) => previewed(client, "db", [db(guess), hook]));
    expect(JSON.parse(answer).changes).toMatchObject([{ action: "unchanged", valuesNotCompared: true }]);
  });

  test("but it shows the keys that change, and the hook that this runs", async () => {
    const manifests = [db("x", { user: "y" }), hook];
    const { changes } = await previewer.preview({ cluster: "a", name: "db", manifests });
    expect(changes.map(({ action }) => action)).toEqual(["update", "run"]);
    expect(Object.keys(JSON.parse(Buffer.from(changes[0]!.after).toString()).data)).toEqual([
      "password",
      "user",
    ]);
  });

  test("in a Secret of another work, or of none", async () => {
    for (const name of ["db", "foreign"]) {
      await answerToGuesses((client, guess) =>
        previewed(client, "other", [secret(name, { stringData: { password: guess } })]),
      );
    }
  });

  test("in a custom resource that carries a Secret, even if the manifest calls it something else", async () => {
    await answerToGuesses((client, guess) =>
      previewed(client, "carrier", [definition("preview.test"), carrier(guess)]),
    );
    const keepValue = {
      ignoreDifferences: [{ group: "*", kind: "Widget", jsonPointers: ["/spec/inner/stringData"] }],
    };
    const renamed = [definition("preview.test"), carrier("x", "Plain")];
    expect(await previewed(previewer, "carrier", renamed, keepValue)).not.toContain(password);
  });

  test("when the change waits for the work that holds it", async () => {
    const spec = { dependsOn: [{ name: "db" }, { name: "absent" }] };
    const answer = await answerToGuesses((client, guess) =>
      previewed(client, "dependent", [configMap("waits"), db(guess)], spec),
    );
    expect(answer).toContain("the work absent is not on this cluster");
  });

  test("when unchanged works are left out", async () => {
    await applied("plain", [secret("plain", { stringData: { password } })]);
    const answer = await answerToGuesses(async (client, guess) => {
      const manifests = [Buffer.from(JSON.stringify(secret("plain", { stringData: { password: guess } })))];
      const request = { cluster: "a", name: "plain", spec: { workload: { manifests } }, changedOnly: true };
      return (await client.api.works.previewWork(request)).preview ? "asked" : "not asked";
    });
    expect(answer).toBe("not asked");
  });
});

test("nor does the plan of an apply set", async () => {
  const site = project({});
  const document = (value: string) => ({
    apiVersion: "spokework.dev/v1",
    kind: "ManifestWork",
    metadata: { name: "member", namespace: "a" },
    spec: { workload: { manifests: [secret("member", { stringData: { password: value } })] } },
  });
  const run = (verb: string, value: string, as: string, ...more: string[]) =>
    env.cli([verb, "-f", "-", "--applyset", "guessed", ...more], {
      cwd: site.root,
      stdin: JSON.stringify(document(value)),
      env: { SPOKEWORK_CONFIG: as },
    });
  await succeed(run("apply", password, env.config, "--wait"));
  const answer = await answerToGuesses(async (client, guess) => {
    const { code, stdout, stderr } = await run("diff", guess, client === previewer ? config : env.config);
    return [code, stdout, ...stderr.split("\n").filter((line) => /^(work|applyset)\//.test(line))].join("\n");
  });
  expect(answer).toContain("1 whose values were not compared");
});

describe("the content of an object", () => {
  beforeAll(() => create("configmaps", configMap("unheld", { note: password, more: "unlisted-content" })));

  test.each<[string, object]>([
    ["applied", {}],
    ["adopted", { adopt: true }],
    ["forced", forAll({ updateStrategy: { serverSideApply: { force: true } } })],
  ])("that no work holds is not shown when it would be %s", async (_name, spec) => {
    const answer = await answerToGuesses(async (client, guess) =>
      (await previewed(client, "peek", [configMap("unheld", { note: guess })], spec)).replace(
        /"after":"[^"]*"/,
        "",
      ),
    );
    expect(answer).toContain("it exists and no work holds it");
    expect(answer).not.toContain("unlisted-content");
  });

  test("that no work holds cannot be tested by a field rule", async () => {
    await answerToGuesses((client, guess) => {
      const jqPathExpressions = [`select(.data.note == "${guess}") | .data.more`];
      const spec = { ignoreDifferences: [{ kind: "ConfigMap", jqPathExpressions }] };
      return previewed(client, "peek", [configMap("unheld", { more: "other" })], spec);
    });
  });

  test("that no work holds is not shown through feedback", async () => {
    const feedbackRules = [{ type: "JSONPaths", jsonPaths: [{ name: "note", path: ".data.note" }] }];
    const spec = forAll({ updateStrategy: { type: "ReadOnly" }, feedbackRules });
    const answer = await previewed(previewer, "peek", [configMap("unheld", {})], spec);
    expect(JSON.parse(answer).changes).toMatchObject([{ action: "unchanged" }]);
    expect(answer).not.toContain(password);
  });

  test("that a work holds is compared as for an editor, conflicts and new objects included", async () => {
    await applied("web", [configMap("web"), configMap("dropped")]);
    await accepted(
      env.clusters.a.request("PATCH", "/api/v1/namespaces/default/configmaps/web", { data: { by: "hand" } }),
    );
    const work = {
      cluster: "a",
      name: "web",
      manifests: [configMap("web", { by: "git" }), configMap("Invalid")],
    };
    const { changes } = await previewer.preview(work);
    expect(changes.map(({ error }) => error?.cause.case)).toEqual(["applyConflict", "invalid", undefined]);
    expect(changes).toEqual((await env.client.preview(work)).changes);
  });
});

/** A git checkout. `apply` runs as the admin with the SOPS key, and `diff` as the previewer without it. */
async function checkout(files: Files, keyEnv: NodeJS.ProcessEnv = {}) {
  const site = project(files);
  for (const name of ["helm", "kustomize", "sops"] as const) await loggingProgram(site.outside, name);
  const PATH = [site.outside, process.env.PATH].join(delimiter);
  const git = (...args: string[]) =>
    output("git", ["-c", "user.name=t", "-c", "user.email=t@example.test", ...args], { cwd: site.root });
  await git("init");
  return {
    ...site,
    async apply(line: string): Promise<void> {
      await git("add", ".");
      await git("commit", "--no-gpg-sign", "-m", "next");
      await succeed(
        env.cli(["apply", ...line.split(" "), "--wait"], { cwd: site.root, env: { PATH, ...keyEnv } }),
      );
    },
    diff: (line: string) =>
      env.cli(["diff", ...line.split(" "), "-o", "markdown"], {
        cwd: site.root,
        env: { PATH, SPOKEWORK_CONFIG: config },
      }),
  };
}

describe("rendering", () => {
  const chart = (...data: string[]) =>
    chartFiles("chart", {
      "templates/all.yaml": `{{- $old := lookup "v1" "Secret" .Release.Namespace "kept" }}
{{- $token := dig "data" "token" (randAlphaNum 20 | b64enc) $old }}
apiVersion: v1
kind: Secret
metadata: { name: kept }
data: { token: {{ $token }}, password: {{ .Values.password | b64enc }} }
---
${template("app", "checksum: {{ sha256sum $token | quote }}", "drawn: {{ randAlpha 9 | quote }}", ...data)}`,
    });

  test("a chart's lookup finds dummies, and what depends on them or on chance is no change", async () => {
    const site = await checkout(chart("colour: blue"));
    const flags = (guess: string) => `--helm chart --set password=${guess} --name kept --selector tier=edge`;
    await site.apply(flags(password));
    for (const guess of [password, "wrong"])
      expect(await site.diff(flags(guess))).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("No changes."),
      });

    site.write(chart("colour: green", 'printed: {{ dig "data" "password" "none" $old | quote }}'));
    const { code, stdout } = await site.diff(flags("wrong"));
    expect(stdout.split("\n").filter((line) => /^[+-] {2}/.test(line))).toEqual([
      "-  colour: blue",
      "+  colour: green",
      "+  printed: (generated)",
    ]);
    expect(code).toBe(1);
  });

  test("the stored variants are neither given out nor used", async () => {
    const { spec } = await env.client.workSets.get("kept", { withSpec: true, showSecrets: true });
    const query = { name: "kept", clusterSelector: {}, sourceDigest: spec?.rendered?.digest };
    expect((await env.client.api.render.getRenderInputs(query)).stored).toHaveLength(1);
    expect(await previewer.api.render.getRenderInputs(query)).toMatchObject({ stored: [], redacted: true });
    expect(await outcomeOf(env.client.api.fleet.previewWorkSet({ name: "kept", spec }))).toBe("OK");
    expect(await outcomeOf(previewer.api.fleet.previewWorkSet({ name: "kept", spec }))).toBe(
      "InvalidArgument",
    );
  });

  test("the hub renders a stored WorkSet only with its values hidden", async () => {
    const { spec } = await env.client.workSets.get("kept", { withSpec: true, showSecrets: true });
    const request = { name: "kept", cluster: "a" };
    async function rendered({ api }: Client, showSecrets: boolean): Promise<string> {
      const answer = await api.fleet.renderWorkSet({ ...request, showSecrets });
      return Buffer.concat(answer.spec!.workload!.manifests).toString();
    }
    expect(await rendered(env.client, true)).toContain(encoded);
    expect(await rendered(previewer, false)).toContain('"password":"(hidden by spokework)"');
    expect(await outcomeOf(rendered(previewer, true))).toBe("PermissionDenied");
    expect(await outcomeOf(previewer.api.fleet.renderWorkSet({ ...request, spec }))).toBe("InvalidArgument");
  });

  test("encrypted files need no key, and those that have changed are named", async () => {
    const key = await sopsKey();
    const from = [
      { kustomize: "overlay" },
      { helm: { chart: "chart", valuesFiles: ["values.yaml"] } },
      { path: "whole.yaml" },
    ];
    const site = await checkout(
      {
        "work.yaml": {
          apiVersion: "spokework.dev/v1",
          kind: "ManifestWork",
          metadata: { name: "sealed", namespace: "a" },
          spec: { workload: { from } },
        },
        "overlay/kustomization.yaml": { secretGenerator: [{ name: "hashed", envs: ["app.env"] }] },
        "overlay/app.env": "TOKEN=first-token\n",
        "values.yaml": { password },
        "whole.yaml": secret("whole", { stringData: { password } }),
        "loose.yaml": secret("loose", { stringData: { password } }),
        ...chartFiles("chart", {
          "templates/all.yaml": `${template("sealed", "checksum: {{ sha256sum .Values.password | quote }}")}---
apiVersion: v1
kind: Secret
metadata: { name: sealed }
stringData: { password: {{ .Values.password }} }`,
        }),
      },
      key.env,
    );
    const encryptData = () =>
      key.encrypt(site.root, "loose.yaml", "--encrypted-regex", "^(data|stringData)$");
    await Promise.all([
      ...["overlay/app.env", "values.yaml", "whole.yaml"].map((file) => key.encrypt(site.root, file)),
      encryptData(),
    ]);
    const loose = "-f loose.yaml --name loose --cluster a";
    await site.apply("-f work.yaml");
    site.write({ unrelated: "" });
    await site.apply(loose);
    const decryptions = site.runs().filter((run) => run.startsWith("sops")).length;
    for (const line of ["-f work.yaml", loose])
      expect(await site.diff(line)).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("No changes."),
      });

    site.write({
      "values.yaml": { password: "next" },
      "loose.yaml": secret("loose", { stringData: { password: "next" } }),
    });
    await Promise.all([key.encrypt(site.root, "values.yaml"), encryptData()]);
    for (const [line, file] of [
      ["-f work.yaml", "values.yaml"],
      [loose, "loose.yaml"],
    ] as const) {
      const { code, stdout } = await site.diff(line);
      expect(stdout.split("\n").filter((each) => each.startsWith("- "))).toEqual([
        `- \`${file}\` has changed`,
      ]);
      expect(code).toBe(1);
    }
    expect(site.runs().filter((run) => run.startsWith("sops"))).toHaveLength(decryptions);
  });

  test("it is restricted without being asked to", async () => {
    const site = await checkout({
      "../elsewhere/private-name.yaml": configMap("x"),
      "fleet/a.yaml": configMap("a"),
    });
    symlinkSync("../../elsewhere", join(site.root, "fleet", "link"));
    const linked = await site.diff("-f fleet --name x --cluster a");
    expect(linked).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining("fleet/link is a symbolic link that leads outside"),
    });
    const served = await serveFolder(site.root);
    const remote = await site.diff(`--helm x --repo ${served.url} --version 1.0.0 --name x --cluster a`);
    expect(remote).toMatchObject({ code: 2, stderr: expect.stringContaining("not under a repository") });
    expect(served.requests).toEqual([]);
  });

  test("a cluster whose agent is away is named, but only for a document that changes it", async () => {
    await env.client.clusters.apply({ name: "away", labels: { far: "yes" } });
    const site = await checkout({ "a.yaml": configMap("far") });
    await succeed(
      env.cli(["apply", "-f", "a.yaml", "--name", "far", "--selector", "far=yes"], { cwd: site.root }),
    );
    await eventually(() => env.client.get({ cluster: "away", name: "far" }));
    const line = "-f a.yaml --name far --selector far=yes";
    expect((await site.diff(line)).code).toBe(0);
    site.write({ "a.yaml": configMap("far", { changed: "yes" }) });
    const { code, stdout } = await site.diff(line);
    expect(stdout).toContain(
      "- `workset/far`: `the agent is not connected, and a preview needs it`, on `away`",
    );
    expect(code).toBe(2);
  });
});
