import { expect, test } from "vitest";
import { parseYamlFile } from "../yaml-files.js";
import { dummyText, withDummyValues } from "./dummy-values.js";
import type { SopsFormat } from "./encrypted-file.js";

const enc = (type = "str"): string => `ENC[AES256_GCM,data:YQ==,iv:Yg==,tag:Yw==,type:${type}]`;
const text = dummyText(2);
const replaced = (format: SopsFormat, stored: string): string =>
  withDummyValues(format, Buffer.from(stored), "file", 2).toString();

test.each<[SopsFormat, string, string]>([
  [
    "dotenv",
    `A=${enc()}\nB_unencrypted=b\nsops_mac=${enc()}\nsops_version=3\n`,
    `A=${text}\nB_unencrypted=b\n`,
  ],
  ["ini", `[db]\na = ${enc()}\n\n[sops]\nmac = ${enc()}\nversion = 3\n`, `[db]\na = ${text}\n\n`],
  ["binary", `{"data": "${enc()}", "sops": {}}`, text],
  ["json", `{"a": "${enc()}", "sops": {}}`, `{"a":"${text}"}`],
])("a file in %s keeps its keys, and loses SOPS's own", (format, stored, expected) => {
  expect(replaced(format, stored)).toBe(expected);
});

test("a value keeps its type, and an encrypted comment is no item of its list", () => {
  const stored = `a: ${enc("int")}\nb: ${enc("bool")}\nc:\n- ${enc("comment")}\n- ${enc()}\nd: plain\nsops: {}`;
  expect(parseYamlFile(replaced("yaml", stored), "file")).toEqual([{ a: 2, b: true, c: [text], d: "plain" }]);
});

test("a manifest whose kind is encrypted is refused, unless it has a Secret's fields", () => {
  const hidden = `apiVersion: ${enc()}\nkind: ${enc()}\nmetadata:\n  name: ${enc()}\n`;
  expect(() => replaced("yaml", `${hidden}spec: {}`)).toThrow("file: a previewer cannot tell what this is");
  expect(replaced("yaml", `${hidden}data: {}`)).toContain('"kind":"Secret"');
});
