import { describe, expect, test } from "vitest";
import type { Write } from "./audit-log.js";
import { checkHistory } from "./history.js";
import { checkHooks } from "./hooks.js";
import { mayBeKept } from "./orphaning.js";
import { checkWaves } from "./readiness.js";
import { type ClientRecord, type Intent, newRecord, workIn } from "./record.js";

const config = "w1-config1";
const lists = (version: number, more: Partial<Intent> = {}) => ({
  objects: new Map([[config, version]]),
  ...more,
});
const [plain, marked, plainAgain] = [lists(2), lists(3), lists(4)];
const dropped = { objects: new Map([["w1-config2", 2]]) };
const orphaned = { objects: new Map(), orphans: true };

/** Step N is sent at the time 10 × N. */
function recordOf(name: string, steps: Omit<Intent, "at">[]): ClientRecord {
  const record = newRecord(["a"]);
  workIn(record, "a", name).intents.push(...steps.map((step, index) => ({ ...step, at: 10 * (index + 1) })));
  return record;
}

function write(at: number, action: Write["action"], object: string, version?: number, uid = "first"): Write {
  return { at, action, object, version, uid, byAgent: true, cluster: "a", forced: false };
}

describe("the delete of an object that the first step created", () => {
  test.each([
    ["follows a plain drop", [plain, dropped], []],
    ["follows a mark that was taken back", [plain, marked, plainAgain, dropped], []],
    ["may follow a drop that came before the mark", [plain, dropped, marked, dropped], []],
    ["may follow a mark that a lost store took", [plain, lists(3, { mayBeLost: true }), dropped], []],
    ["never follows a mark that the agent missed", [plain, marked, dropped], ["kept stays"]],
    ["never follows an orphaning and a new work", [plain, orphaned, dropped], ["kept stays"]],
    ["never follows a new work that listed it too", [plain, orphaned, plainAgain, dropped], ["kept stays"]],
  ])("%s", (_name, steps, failed) => {
    const writes = [write(11, "create", config, 2), write(99, "delete", config)];
    expect(checkHistory(recordOf("w1", steps), writes).map(({ check }) => check)).toEqual(failed);
  });
});

test("an object that was created after an orphaning is pruned like any other", () => {
  const record = recordOf("w1", [plain, orphaned, plainAgain, dropped]);
  const writes = [write(31, "create", config, 4, "second"), write(99, "delete", config, undefined, "second")];
  expect(checkHistory(record, writes)).toEqual([]);
});

test.each([
  ["may not stay after a plain drop", [plain, dropped], 11, false],
  ["may stay after the removal of its mark was missed", [marked, plainAgain, dropped], 11, true],
  ["may not stay once that removal had converged", [marked, lists(4, { settledAt: 25 }), dropped], 11, false],
  ["may stay for good once orphaned", [plain, orphaned, lists(4, { settledAt: 35 }), dropped], 11, true],
  [
    "may not stay if it was created anew since",
    [plain, orphaned, lists(4, { settledAt: 35 }), dropped],
    36,
    false,
  ],
])("an object %s", (_name, steps, createdAt, expected) => {
  expect(mayBeKept(workIn(recordOf("w1", steps), "a", "w1").intents, config, createdAt)).toBe(expected);
});

test.each([
  ["is excused where nobody could know of the first", 15, true, undefined, []],
  ["fails where a hub had shown the first", 15, true, 25, ["once only"]],
  ["fails where the leader ran through the restore", 15, false, undefined, ["once only"]],
  ["fails where the copy held the first", 22, true, undefined, ["once only"]],
])("a Job's second run after a restore %s", (_name, copiedAt, agentsForgot, shownAt, failed) => {
  const job = "w1-job-2";
  const record = recordOf("w1", [{ objects: new Map([[job, 2]]) }]);
  record.restores.push({ copiedAt, at: 30, agentsForgot });
  if (shownAt) record.shownRun.set(`a/${job}`, shownAt);
  const writes = [write(20, "create", job, 2), write(40, "create", job, 2, "second")];
  expect(checkHistory(record, writes).map(({ check }) => check)).toEqual(failed);
});

test.each([
  ["passes once the earlier one was healthy", { version: 2, at: 15 }, [], 0],
  ["fails if it comes first", { version: 2, at: 25 }, [], 1],
  ["fails if another version was healthy", { version: 0, at: 15 }, [], 1],
  ["fails if the cluster was rebuilt since", { version: 2, at: 15 }, [17], 1],
])("a later wave %s", (_name, healthy, rebuilds, violations) => {
  const record = recordOf("staged", [
    { objects: new Map(Object.entries({ "staged-app": 2, "staged-late": 2 })) },
  ]);
  workIn(record, "a", "staged").healthy.push({ object: "staged-app", ...healthy });
  expect(checkWaves({ ...record, rebuilds }, [write(20, "create", "staged-late", 2)])).toHaveLength(
    violations,
  );
});

describe("a generation whose pre-apply hook succeeds at 30, and that drops an object", () => {
  const hook = write(25, "create", "hooked-pre", 4);
  const update = (at: number) => write(at, "update", "hooked-config1", 4);
  const prune = (at: number) => write(at, "delete", "hooked-config2");
  const post = (at: number) => write(at, "create", "hooked-post", 4);
  const again = write(50, "create", "hooked-pre", 4, "second");

  test.each([
    ["may write, prune and run its next hook afterwards", [hook, update(31), prune(32), post(33)], [], []],
    ["may repair the generation before meanwhile", [hook, write(26, "update", "hooked-config1", 2)], [], []],
    ["may not write before", [hook, update(29)], [], ["hooks keep order"]],
    ["may not prune before", [hook, prune(29)], [], ["hooks keep order"]],
    ["may not run its post-apply hook first", [hook, post(31), update(32)], [], ["hooks keep order"]],
    ["may not run a hook twice", [hook, again], [], ["hook runs once"]],
    ["may run it again on a rebuilt cluster", [hook, again], [40], []],
    ["must wait for it again on a rebuilt cluster", [hook, update(50)], [40], ["hooks keep order"]],
  ])("%s", (_name, writes, rebuilds, failed) => {
    const record = recordOf("hooked", [
      { objects: new Map(Object.entries({ "hooked-config1": 2, "hooked-config2": 2 })) },
      { objects: new Map([["hooked-config1", 4]]) },
    ]);
    const succeeded = (version: number, at: number) => ({ object: "hooked-pre", version, at });
    workIn(record, "a", "hooked").healthy.push(succeeded(2, 12), succeeded(4, 30));
    expect(checkHooks({ ...record, rebuilds }, writes).map(({ check }) => check)).toEqual(failed);
  });
});
