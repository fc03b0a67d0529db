import { configDefaults, defineConfig } from "vitest/config";
import { SlowestFirst } from "./test/support/slowest-first.js";

/** The tests under test/ that start no server. */
const unitTestsInTest = ["test/**/*.unit.test.ts", "test/faults/*.test.ts"];

export default defineConfig({
  test: {
    // The end-to-end tests mostly wait. Many more workers would cost Leases and heartbeats their headroom.
    // A project's own setting would override --maxWorkers.
    maxWorkers: 4,
    sequence: { sequencer: SlowestFirst },
    projects: [
      {
        test: {
          name: "unit",
          include: ["{shared,client,source,hub,agent,cli,ui}/**/*.test.ts", ...unitTestsInTest],
          testTimeout: 180_000,
          // Loading the modules again for each file would take longer than the tests do.
          isolate: false,
          restoreMocks: true,
          unstubEnvs: true,
        },
      },
      {
        test: {
          name: "e2e",
          include: ["test/**/*.test.ts"],
          exclude: [...configDefaults.exclude, ...unitTestsInTest],
          testTimeout: 180_000,
          hookTimeout: 300_000,
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
