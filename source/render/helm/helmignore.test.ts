import { expect, it } from "vitest";
import { parseHelmignore } from "./helmignore.js";

it.each([
  ["*.md", "docs/a.md", true],
  ["# *.md", "a.md", false],
  ["docs/*.md", "docs/a.md", true],
  ["docs/*.md", "charts/docs/a.md", false],
  ["/*.md", "docs/a.md", false],
  ["/*.md", "a.md", true],
  ["ci/", "sub/ci/", true],
  ["ci/", "ci", false],
  ["a?[b-d].t\\xt", "a-c.txt", true],
  ["a?.txt", "a1xtxt", false],
  ["!*.yaml", "a.md", true],
  ["!*.yaml", "a.yaml", false],
  ["", "templates/.a.yaml.swp", true],
])("the rule %j on %s gives %s", (rule, path, ignored) => {
  expect(parseHelmignore(`${rule}\r\n`)(path.replace(/\/$/, ""), path.endsWith("/"))).toBe(ignored);
});

it("refuses **, as Helm does", () => {
  expect(() => parseHelmignore("**/a")).toThrow("does not support");
});
