import { existsSync } from "node:fs";
import { join } from "node:path";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const slowFiles = [
  "test/agent/missed-writes.unit.test.ts",
  "test/cli/manifest-reader.unit.test.ts",
  "test/ui/view.test.ts",
  "test/agent/works.test.ts",
  "test/recovery/cluster-restore.test.ts",
  "test/recovery/failover.test.ts",
  "test/agent/blocking-webhooks.test.ts",
  "test/deploy/agent-upgrade.test.ts",
  "test/deploy/charts.test.ts",
  "test/compat/upgrade.test.ts",
  "test/dev/dev.test.ts",
  "test/docs/guides.test.ts",
  "test/dev/demo.test.ts",
  "test/compat/old-agent.test.ts",
];

/**
 * Starts the slow files first, so that none of them is left to run alone at the end. Without the times of an
 * earlier run, as in CI, vitest orders files by their size, and some of the slowest are the smallest.
 */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const paths = slowFiles.map((file) => join(this.ctx.config.root, file));
    const missing = paths.find((path) => !existsSync(path));
    if (missing) throw new Error(`slowest-first.ts lists ${missing}, which does not exist`);
    const slow = paths.flatMap((path) => files.filter(({ moduleId }) => moduleId === path));
    return [...slow, ...(await super.sort(files.filter((file) => !slow.includes(file))))];
  }
}
