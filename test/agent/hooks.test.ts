import { afterAll, beforeAll, describe } from "vitest";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { dependencyCases, offlineDependencyCases } from "./cases/dependencies.js";
import { hookCases, hookRestartCases } from "./cases/hooks.js";

// Apart from works.test.ts, because these need pods that run and end.
let running: TestEnvironment<"a">;
const env = () => running;

beforeAll(async () => {
  running = await startEnvironment({ clusters: ["a"], audit: true, pods: true });
});
afterAll(() => running?.stop());

describe.concurrent("hooks", () => hookCases(env));
describe.concurrent("dependencies", () => dependencyCases(env));
describe("hooks across a restart", () => hookRestartCases(env));
describe("dependencies without the hub", () => offlineDependencyCases(env));
