import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { cachedProgram } from "../../cli/local/programs.js";
import { run } from "../../cli/local/run.js";

const root = join(import.meta.dirname, "../..");
const file = join(root, "examples/repository/.github/workflows/preview.yaml");
const text = readFileSync(file, "utf8");
const workflow = parse(text);
const { steps } = workflow.jobs.preview;

test("actionlint accepts the example's workflow, and would refuse one that pastes a title into a script", async () => {
  const actionlint = await cachedProgram("actionlint", { from: "conda-forge", package: "actionlint" });
  expect(await run(actionlint, ["-"], { stdin: text })).toMatchObject({ code: 0, stdout: "" });
  const unsafe = text.replace('"$NUMBER"', () => "${{ github.event.pull_request.title }}");
  expect((await run(actionlint, ["-"], { stdin: unsafe })).stdout).toContain("potentially untrusted");
});

test("the step that reads a pull request's files has only the previewer's credential", () => {
  expect(workflow).toMatchObject({ on: "pull_request", permissions: {} });
  expect(steps[0].with["persist-credentials"]).toBe(false);
  const renders = steps.find(({ run = "" }) => run.includes(" diff "));
  expect(Object.keys(renders.env)).toEqual(["CONFIG", "IMAGE"]);
  expect(renders.run).toContain("--restricted");
  for (const { run = "" } of steps) expect(run).not.toContain("${{");
});

test("the guide runs the workflow's command", () => {
  const [command] = /diff -f .* -o markdown/.exec(text) ?? [];
  expect(readFileSync(join(root, "docs/guides/follow-git.md"), "utf8")).toContain(command);
});
