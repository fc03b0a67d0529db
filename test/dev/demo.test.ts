import { readdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { removeScratch, scratchDir } from "../support/scratch.js";
import { spokework } from "../support/spokework.js";

test("the demo shows each of its chapters, and cleans up", { timeout: 400_000 }, async () => {
  const tmp = scratchDir();
  onTestFinished(() => removeScratch(tmp));
  const { code, stdout, stderr } = await spokework(["demo"], { env: { TMPDIR: tmp } });
  expect(code, stdout + stderr).toBe(0);

  const [, deliver, drift, conflict, once, held, rollout, chart] = stdout.split(/^== /m);
  expect(deliver).toMatch(/deployment\.apps\/web +2\/2/);
  expect(drift).toContain("service/web condition met");
  expect(conflict).toMatch(/ApplyConflict.*kubectl-set.*--force-conflicts.*nginx:1\.27/s);
  expect(once).toMatch(/"migrate" not found.*AppliedOnce/s);
  expect(held).toMatch(/Deleting.*^web +2\/2.*"shop" not found/ms);
  expect(rollout).toMatch(/"banner" not found.*Free shipping in us/s);
  expect(chart).toMatch(/checkout-migrate +Complete.*checkout +3\/3.*CrashLoopBackOff.*rollback to 1/s);
  const [canary, other] = chart!.split("get replicasets -o wide").slice(1);
  expect(canary).toMatch(/ 1 +1 +1 .*nginx:1\.27/);
  expect(canary).toMatch(/ 0 +0 +0 .*nginx:fail/);
  expect(other).not.toContain("nginx:fail");
  expect(readdirSync(tmp).filter((name) => name.startsWith("spokework-demo"))).toEqual([]);
});
