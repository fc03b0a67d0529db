import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { SpokeworkError } from "../../shared/base/errors.js";
import { type Json, textAt, valueAt } from "../../shared/base/json.js";
import { toRequests } from "../document/requests.js";
import { type Inputs, parseDocuments, readInputs } from "./read.js";
import { yamlBody } from "./yaml.fixture.js";

const object = (name: string): string => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const parse = (text: string): Inputs => parseDocuments(text, "in.yaml");
const read = (written: string): Json | undefined => parse(`value: ${written}`).documents[0]?.value.value;
const names = ({ documents }: Inputs): string[] =>
  documents.map(({ value }) => textAt(value, "metadata", "name"));
const places = ({ documents }: Inputs): string[] => documents.map(({ place }) => place);

describe("text", () => {
  test.each<[string, Json]>([
    ["0644", 420],
    ["0o644", 420],
    ["089", 89],
    ["[0x1F, 1_000, 1e3]", [31, 1000, 1000]],
    ["9007199254740993", 9007199254740993n],
    ["[yes, y, on, Off]", [true, true, true, false]],
    ["{on: 1}", { true: 1 }],
    ["[2024-01-15, 2024-01-15T10:00:00Z, 22:22, =]", ["2024-01-15", "2024-01-15T10:00:00Z", "22:22", "="]],
    ["!!binary aGVsbG8=", "hello"],
    ["{a: 1, <<: {a: 2, b: 2}, b: 1}", { a: 2, b: 1 }],
  ])("%s means what it means to kubectl", (written, value) => {
    expect(read(written)).toEqual(value);
  });

  test("an empty item does not swallow the next item of the outer list", () => {
    expect(read("\n- args:\n  -\n- name: b")).toEqual([{ args: [null] }, { name: "b" }]);
  });

  test("each object knows the line on which it starts", () => {
    const list = "kind: List\nitems:\n- kind: A\n-\n  # note\n  kind: B\n";
    expect(places(parse(`# note\n\n${object("a")}--- # next\n\n${list}`))).toEqual([
      "in.yaml:3",
      "in.yaml:11",
      "in.yaml:14",
    ]);
    expect(places(parse('\n{"kind":\n"A"}\n{"kind":"List","items":[{}]}'))).toEqual([
      "in.yaml:2",
      "in.yaml:4: items[0]",
    ]);
  });

  test("YAML may follow JSON, a directive or a separator on its line", () => {
    expect(
      names(
        parse(
          `{"metadata":{"name":"a"}}\n---\n${object("b")}--- {metadata: {name: c}}\n--- {metadata: {name: d}}`,
        ),
      ),
    ).toEqual([..."abcd"]);
    expect(names(parse(`%YAML 1.2\n---\n${object("a")}`))).toEqual(["a"]);
  });

  test.each([
    [`${object("a")}---\na: 1\n  b: 2\n`, /^in.yaml:7:4: syntax error: bad indentation/],
    ['{"a": 1}\n{"b": 1\n "c": 2}', /^in.yaml:3:5: syntax error: missed comma/],
    ['{"a": 1} {"b": [}', /^in.yaml:1:17: syntax error/],
    ["a:\n\tb: 1", /^in.yaml:2:1: .*tab/],
    ["image: {{ .Values.image }}", /^in.yaml:1:\d+: .*render it first/],
    ["{{- if .Values.x }}\na: 1", /^in.yaml:1:\d+: .*render it first/],
    ["```yaml\na: 1\n```", /^in.yaml:1:1: .*Markdown/],
    ["a: 1\nb:\u00a02\nc: 3", /^in.yaml:3:\d+: .*no-break space/],
    ['// note\n{"a": 1,\n"b": 2}', /^in.yaml:2:\d+: .*starts with #/],
    ["a: .inf", /^in.yaml:1:\d+: JSON has no infinite number/],
    ["- a", /^in.yaml:1: expected an object.*not a list/],
    ["kind: List\nitem: []", /^in.yaml:1: a List needs a list under items/],
    ["apiVersion: kustomize.config.k8s.io/v1beta1", /kustomize build/],
    [`a: ${"[".repeat(100_000)}`, /^in.yaml:1:\d+: .*200 levels/],
    ['{"a":'.repeat(100_000), /^in.yaml:1: .*200 levels/],
    ["a: &a [*a]", /^in.yaml:1: .*200 levels/],
    ["#\n---\n".repeat(100_001), /too many objects/],
  ])("fault %# is named with its place", (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  test("an alias bomb is refused", () => {
    const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);
    expect(() => parse(`a0: &a0 ${"x".repeat(50)}\n${levels.join("\n")}`)).toThrow(
      /aliases are expanded: the limit/,
    );
  });

  test.each([
    "*hunter2",
    "!hunter2^ x",
    "!hunter2! x",
    "!<hunter2 x",
    "!%hunter2",
    '"hunter2',
    '"hunter2\\q"',
    "hunter2: x",
    "!!int hunter2",
    "@hunter2",
    "{{hunter2}}",
  ])("the error for the value %s does not quote it", (value) => {
    expect(() => parse(`kind: Secret\nstringData:\n  password: ${value}\n`)).toThrow(
      /^in.yaml:\d+:\d+: (?!.*hunter)[^\n]*$/,
    );
  });

  test("damaged input gives a result or one line with its place", async () => {
    const junk = fc.constantFrom(
      ..."{}[]\"'\\:,-#&*!|>?%\n\r\t \0\uFEFF\uD800",
      "---\n",
      "...\n",
      "<<: ",
      "!!binary ",
      "kind: List\nitems:",
    );
    const edits = fc.array(fc.tuple(fc.noBias(fc.nat(9999)), fc.nat(5), junk), { maxLength: 5 });
    const json = fc
      .json()
      .map((value) => `{"apiVersion":"spokework.dev/v1","kind":"ManifestWork","spec":${value}}`);
    const texts = fc.oneof(
      yamlBody.map((body) => object("a") + body),
      json,
    );
    const property = fc.asyncProperty(texts, edits, async (whole, changes) => {
      const text = changes.reduce((damaged, [where, cut, put]) => {
        const index = where % (damaged.length + 1);
        return damaged.slice(0, index) + put + damaged.slice(index + cut);
      }, whole);
      try {
        await toRequests(parse(text).documents, { name: "w", cluster: "c" });
      } catch (error) {
        expect(error).toBeInstanceOf(SpokeworkError);
        expect((error as Error).message).toMatch(/^in.yaml:\d+[^\n]*$/);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});

describe("Helm hooks", () => {
  const hook = (type: string, hooks: string, more = ""): Inputs =>
    parse(`${type}\nmetadata: {name: h, annotations: {helm.sh/hook: "${hooks}"${more}}}`);
  const job = "apiVersion: batch/v1\nkind: Job";
  const options = ({ documents }: Inputs): Json[] =>
    Object.values(valueAt(documents[0]?.value, "metadata", "annotations") as object).sort();

  test.each(["test", "test-success", "pre-install,unheard-of", "unheard-of"])(
    "%s is skipped and listed",
    (hooks) => {
      expect(hook(job, hooks)).toEqual({
        documents: [],
        skipped: [`Job h (Helm hook ${hooks}) at in.yaml:1`],
      });
    },
  );

  test("only the Jobs and Pods of install and upgrade hooks are apply-once", () => {
    expect(options(hook(job, "pre-rollback, pre-upgrade"))).toEqual([
      "ApplyOnce",
      "pre-rollback, pre-upgrade",
      "true",
    ]);
    expect(options(hook("apiVersion: v1\nkind: Pod", "post-install"))).toEqual([
      "ApplyOnce",
      "post-install",
      "true",
    ]);
    expect(options(hook("apiVersion: v1\nkind: Secret", "pre-install"))).toEqual(["pre-install"]);
    expect(options(hook(job, "pre-delete"))).toEqual(["pre-delete"]);
  });

  test("a hook's own strategy stays", () => {
    expect(options(hook(job, "pre-install", ", spokework.dev/update-strategy: CreateOnly"))).toEqual([
      "CreateOnly",
      "pre-install",
    ]);
  });
});

describe("paths", () => {
  const root = mkdtempSync(join(tmpdir(), "spokework-files-"));
  afterAll(() => rmSync(root, { recursive: true }));

  function folder(files: Record<string, string | Buffer>): string {
    const path = mkdtempSync(join(root, "f"));
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(path, name)), { recursive: true });
      writeFileSync(join(path, name), content);
    }
    return path;
  }

  test("a folder gives its manifests at any depth, in order, and nothing else", async () => {
    const path = folder({
      "b.YML": object("b"),
      "a.yaml": object("a"),
      "c/d.json": '{"metadata":{"name":"d"}}',
      "empty.yaml": "",
      "README.md": "# [",
      ".git/x.yaml": "[",
      ".a.yaml": "[",
    });
    symlinkSync(path, join(path, "c/loop"));
    symlinkSync(folder({ "e.yaml": object("e") }), join(path, "linked"));
    expect(names(await readInputs([path]))).toEqual([..."abde"]);
  });

  test("a file that is named is read whatever its extension", async () => {
    expect(names(await readInputs([join(folder({ "a.txt": object("a") }), "a.txt")]))).toEqual(["a"]);
  });

  test("a byte-order mark, CRLF and a character split between chunks change nothing", async () => {
    const bytes = Buffer.from(`\uFEFF${object("日本").replaceAll("\n", "\r\n")}`);
    const stdin = Readable.from([...bytes].map((byte) => Uint8Array.of(byte)));
    expect(names(await readInputs(["-"], stdin))).toEqual(["日本"]);
  });

  test("UTF-16 is read in the byte order that its mark gives", async () => {
    const little = Buffer.from(`\uFEFF${object("日本😀").replaceAll("\n", "\r\n")}`, "utf16le");
    const path = folder({ "little.yaml": little, "big.yaml": Buffer.from(little).swap16() });
    expect(names(await readInputs([path, "-"], Readable.from([little])))).toEqual(Array(3).fill("日本😀"));
  });

  test.each<[Record<string, string | Buffer>, RegExp]>([
    [{ "base/kustomization.yaml": "" }, /kustomize build \S+base \| spokework apply -f -/],
    [{ "my chart/Chart.yaml": "" }, /helm template NAME '\S+my chart'.* \| spokework apply -f -/],
    [{ "a.yaml": "# nothing\n" }, /no manifests/],
    [{ "a.yaml": Buffer.from(`\uFEFF${object("\uD800")}`, "utf16le") }, /a.yaml: .*not in UTF-16LE/],
    [{ "a.yaml": Buffer.from(object("a"), "utf16le") }, /a.yaml:1:2: .*UTF-16/],
    [{ "a.yaml": Buffer.from(object("é"), "latin1") }, /a.yaml: .*not in UTF-8/],
  ])("folder %# is refused with the cause", async (files, message) => {
    await expect(readInputs([folder(files)])).rejects.toThrow(message);
  });

  test("what is missing is an error even beside good files, since its objects would be pruned", async () => {
    const good = folder({ "a.yaml": object("a") });
    await expect(readInputs([good, "-"], Readable.from([]))).rejects.toThrow("stdin: no manifests");
    const emptyPipe = openSync("/dev/null", "r");
    onTestFinished(() => closeSync(emptyPipe));
    await expect(readInputs([good, `/dev/fd/${emptyPipe}`])).rejects.toThrow("no manifests");
    await expect(readInputs([good, folder({})])).rejects.toThrow("no manifests");
    await expect(readInputs([good, join(root, "none")])).rejects.toThrow(
      "none: cannot be read: no such file",
    );
    symlinkSync(join(root, "none"), join(good, "b.yaml"));
    await expect(readInputs([good])).rejects.toThrow("b.yaml: cannot be read");
  });

  test("endless input is cut off at the limit", async () => {
    const chunk = Buffer.alloc(1 << 20, "#");
    async function* endless(): AsyncIterable<Buffer> {
      for (;;) yield chunk;
    }
    await expect(readInputs(["-"], endless())).rejects.toThrow(/^stdin: .*96 MiB/);
  });
});
