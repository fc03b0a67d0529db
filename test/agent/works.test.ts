import { afterAll, beforeAll, describe } from "vitest";
import { startEnvironment, type TestEnvironment } from "../support/environment.js";
import { adoptionCases } from "./cases/adoption.js";
import { applyCases } from "./cases/apply.js";
import { clusterWideCases } from "./cases/cluster-wide.js";
import { dataCases } from "./cases/data.js";
import { diffCases } from "./cases/diff.js";
import { exampleCases } from "./cases/examples.js";
import { fieldCases, valueUpgradeCases } from "./cases/fields.js";
import { foreignManifestCases } from "./cases/foreign-manifests.js";
import { healthCases } from "./cases/health.js";
import { leaseCases } from "./cases/lease.js";
import { onceCases, pauseCases } from "./cases/once-and-pause.js";
import { ownershipCases } from "./cases/ownership.js";
import { protectionCases } from "./cases/protection.js";
import { unblockingCases } from "./cases/rollback.js";
import { shapeCases } from "./cases/shapes.js";
import { watchCases } from "./cases/watch.js";
import { webhookCases } from "./cases/webhook.js";

// One control plane serves all the cases; each has a namespace and a work of its own.
let running: TestEnvironment<"a">;
const env = () => running;

beforeAll(async () => {
  running = await startEnvironment({ clusters: ["a"], audit: true });
});
afterAll(() => running?.stop());

describe.concurrent("applying", () => applyCases(env));
describe.concurrent("ownership", () => ownershipCases(env));
describe.concurrent("real-world shapes", () => shapeCases(env));
describe.concurrent("values and versions", () => fieldCases(env));
describe.concurrent("adoption", () => adoptionCases(env));
describe.concurrent("hooks and exports", () => foreignManifestCases(env));
describe.concurrent("diff", () => diffCases(env));
describe.concurrent("protection", () => protectionCases(env));
describe.concurrent("webhooks and watches", () => {
  watchCases(env);
  leaseCases(env);
  webhookCases(env);
});
describe.concurrent("data and what is in use", () => dataCases(env));
describe.concurrent("undoing a generation", () => unblockingCases(env));
describe.concurrent("apply-once", () => onceCases(env));
describe.concurrent("pause and windows", () => pauseCases(env));
describe.concurrent("readiness", () => healthCases(env));
describe.concurrent("examples", () => exampleCases(env));
describe("a state without value digests", () => valueUpgradeCases(env));
describe("the whole cluster", () => clusterWideCases(env));
