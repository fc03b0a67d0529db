import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { findProgram } from "../../cli/local/programs.js";
import { formatYaml } from "../../cli/output/document.js";
import { canonicalJson, parseJson, textAt, valueAt } from "../../shared/base/json.js";
import { parseDocuments, readInputs } from "../../source/manifest/read.js";
import { scalarTexts, yamlBody } from "../../source/manifest/yaml.fixture.js";

const dir = mkdtempSync(join(tmpdir(), "spokework-reader-"));
let kubectl: string;

beforeAll(async () => {
  kubectl = await findProgram("kubectl");
  writeFileSync(join(dir, "kubeconfig"), "");
});
afterAll(() => rmSync(dir, { recursive: true }));

/** With --local and an empty patch, kubectl prints what it read and talks to no cluster. */
function readByKubectl(input: string): string[] | "refused" {
  const args = ["patch", "--local", "-f", "-", "--type=json", "-p", "[]", "-o", "json"];
  const env = { ...process.env, KUBECONFIG: join(dir, "kubeconfig") };
  const { status, stdout } = spawnSync(kubectl, args, { input, env, encoding: "utf8", maxBuffer: 1 << 26 });
  if (status !== 0) return "refused";
  return stdout
    .split(/(?<=^\}\n)/m)
    .filter(Boolean)
    .map((text) => canonicalJson(parseJson(text)));
}

function readByUs(text: string): string[] | "refused" {
  try {
    return parseDocuments(text, "in.yaml").documents.map(({ value }) => canonicalJson(value));
  } catch {
    return "refused";
  }
}

const head = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n";

function expectSameAsKubectl(bodies: string[], lineEnd = "\n"): void {
  const documents = bodies.map((body) => `${head}${body}\n`.replaceAll("\n", lineEnd));
  const theirs = readByKubectl(documents.join(`---${lineEnd}`));
  expect(theirs).toHaveLength(bodies.length);
  for (const [index, document] of documents.entries())
    expect(readByUs(document), document).toEqual([theirs[index]]);
}

describe("the reader agrees with kubectl", () => {
  test("on generated scalars, as values and as keys", () => {
    const texts = fc.sample(scalarTexts, { seed: 1, numRuns: 4000 });
    expectSameAsKubectl(
      texts.map(
        (text) => `value: ${text}\nkeys:\n  ${/^(~|null)$/i.test(text) || text.length > 17 ? "k" : text}: x`,
      ),
    );
  });

  test.each([
    ["LF", "\n", 2],
    ["CRLF", "\r\n", 3],
  ])("on generated documents with %s", (_name, lineEnd, seed) => {
    expectSameAsKubectl(fc.sample(yamlBody, { seed, numRuns: 600 }), lineEnd);
  });

  test("on tags, loose indentation and repeated keys", () => {
    expectSameAsKubectl([
      "a: !!binary aMOpbGxv\nb: !!binary |\n  aGVs\n  bG8=",
      'a: !!str 0644\nb: !!int "0644"\nc: !!float 1\nd: !!bool "yes"\ne: !!null ""\nf: !!str\ng: ! 12',
      "a: !custom 12\nb: !custom {c: 1}\nc: !custom [1]\nd: !custom\ne: !!set {x, z}",
      'a:\n  b: [\n  1,\n  2\n  ]\n  c: "one\ntwo"',
      "a: 1\na: 2\nb: {c: 1}\nb: {d: 2}",
      '__proto__: {a: 1}\nconstructor: 2\nb: {<<: {__proto__: 1}}\n"<<": 3\nc: <<',
      "a: &n 0644\nb: {*n : 1}\nc: &y yes\nd: *y",
      "a:\n- b:\n  -\n  # none\n\n- c: |\n    -\n- - - # none\n- d: x\n    -\n- e",
      'a: "one\\\n\n  two"\nb: |\n  one\\\n\n  "two"',
      "a: {b: 1}\n:path:\n  c:\n  - 1\n  :authority: |\n    x\n:method:\n:x: 1.5\n:y: ~\n:z: 1",
      "? a\n: 1\n? b\nc: {d, e: }",
    ]);
  });

  const thing = '{"apiVersion":"v1","kind":"Thing","metadata":{"name":"a"},"n":9007199254740993}';
  test.each([
    ["separators and empty documents", `# only\n--- # comment\n${head}---\n---\t\n~\n---#x\n${head}...\n`],
    ["a byte-order mark on each of two files", `\uFEFF${head}---\n\uFEFF${head}`],
    ["no line break at the end", `${head}a: |\n  text`],
    ["JSON objects in a row", `${thing}${thing}\n ${thing}\n`],
    ["JSON numbers", thing.replace(/}$/, ',"m":[1.0,1e3,-9223372036854775808,9223372036854775808,1e21]}')],
    ["YAML in flow style", "{apiVersion: v1, kind: Thing, metadata: {name: a}, n: 0644,}\n"],
    ["a List", `apiVersion: v1\nkind: List\nitems:\n- ${thing}\n- ${thing}\n`],
    ["a typed list", "apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n"],
  ])("on %s", (_name, text) => {
    const theirs = readByKubectl(text);
    expect(theirs).not.toBe("refused");
    expect(readByUs(text)).toEqual(theirs);
  });

  test.each([
    "a: {{ x }}",
    "~: 1",
    "[a]: 1",
    "a: .inf",
    "a: *none",
    "a: &a [*a]",
    "a:\n\tb: 1",
    "a: b: c",
    "a: {<<: 1}",
    "a: !!int x",
    "a: &a 1\n---\nb: *a",
  ])("in refusing %j", (body) => {
    expect([readByUs(`${head}${body}\n`), readByKubectl(`${head}${body}\n`)]).toEqual(["refused", "refused"]);
  });
});

test("the YAML that `get` prints is read back as the same value", () => {
  const awkward = fc.constantFrom(..." \n\n\t\r-#:a'\"\\é\u0085\u2028\uFEFF\x7f<", "---", "...");
  const text = fc.oneof(scalarTexts, fc.string({ unit: awkward }), fc.string({ unit: "binary" }));
  const number = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    fc.bigInt(2n ** 53n, 2n ** 63n - 1n),
  );
  const values = fc.dictionary(text, fc.oneof(text, number, fc.array(text), fc.dictionary(text, text)), {
    maxKeys: 4,
  });
  const property = fc.property(values, (data) => {
    const printed = `${formatYaml({ data })}\n`;
    expect(readByUs(printed), printed).toEqual([canonicalJson({ data })]);
  });
  fc.assert(property, { seed: 2, numRuns: 3000 });
});

function write(files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
}

test("the output of helm template is read with its hooks sorted out", async () => {
  const job = (name: string, hook: string): string =>
    `apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: ${name}\n  annotations:\n    helm.sh/hook: ${hook}\n`;
  write({
    "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "chart/templates/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n",
    "chart/templates/off.yaml": "# {{ if false }}x{{ end }}\n",
    "chart/templates/migrate.yaml": job("migrate", "pre-install,pre-upgrade"),
    "chart/templates/smoke.yaml": job("smoke", "test"),
  });
  const { stdout } = spawnSync(await findProgram("helm"), ["template", "web", join(dir, "chart")]);
  const { documents, skipped } = await readInputs(["-"], Readable.from([stdout]));
  expect(documents.map(({ value }) => textAt(value, "metadata", "name"))).toEqual(["web", "migrate"]);
  expect(valueAt(documents[1]?.value, "metadata", "annotations", "spokework.dev/update-strategy")).toBe(
    "ApplyOnce",
  );
  expect(skipped).toEqual([expect.stringContaining("Job smoke (Helm hook test)")]);
});

describe("in a heap of 512 MB", () => {
  function readCapped(text: string): string {
    const module = (path: string): string =>
      JSON.stringify(new URL(`../../dist/source/${path}.js`, import.meta.url));
    const script = `
      const { readInputs } = await import(${module("manifest/read")});
      const { toRequests } = await import(${module("document/requests")});
      await readInputs(["-"])
        .then(({ documents }) => toRequests(documents, { name: "w", cluster: "c" }))
        .then(({ works }) => works[0].spec.workload.manifests.length + " objects", (error) => error.message)
        .then(console.log);`;
    const args = ["--max-old-space-size=512", "--input-type=module", "-e", script];
    const { stdout, stderr } = spawnSync(process.execPath, args, { input: text, encoding: "utf8" });
    return stdout + stderr;
  }

  test("one document of 10,000 objects and nearly 32 MiB is read", () => {
    const data = Array.from({ length: 30 }, (_, key) => `        key${key}: €${"x".repeat(90)}\n`).join("");
    const manifests = Array.from(
      { length: 10_000 },
      (_, index) =>
        `    - apiVersion: v1\n      kind: ConfigMap\n      metadata: {name: m${index}}\n      data:\n${data}`,
    );
    const work = `apiVersion: spokework.dev/v1\nkind: ManifestWork\nspec:\n  workload:\n    manifests:\n${manifests.join("")}`;
    expect(readCapped(work)).toBe("10000 objects\n");
  });

  test.each([
    ["YAML", `${head}a: [`, "[[]],", "]"],
    ["JSON", '{"a":[', "{},", "1]}"],
    ["escapes", `${head}a: "`, "\\n", '"'],
  ])("%s that would not fit is refused", (_name, start, unit, end) => {
    expect(readCapped(start + unit.repeat(12_000_000) + end)).toMatch(/^stdin:\d.*too large.*32 MiB/);
  });
});
