import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { agents, createSystem, hidesWhoHeld, names, writeTo } from "../support/modelled-cluster.js";

function histories(works: string[]) {
  const change = fc.oneof(
    { weight: 6, arbitrary: writeTo(...works) },
    { weight: 1, arbitrary: fc.record({ erase: fc.constantFrom(...names) }) },
  );
  const history = fc.record({
    before: fc.array(change, { minLength: 1, maxLength: 3 }),
    undone: fc.array(writeTo(...works), { minLength: 1, maxLength: 5 }),
    after: fc.array(writeTo(...works), { maxLength: 2 }),
    early: fc.boolean(),
    agent: fc.constantFrom(...agents),
  });
  // An agent that restarts is sent the undone writes as missed ones.
  return history.map((each) =>
    each.agent === "restarts" && hidesWhoHeld(each.undone, works) ? { ...each, after: [] } : each,
  );
}

/** Which of the objects in the copy are left in the end, and which entries claimed a changed UID on the way. */
async function outcome({ before, undone, after, early, agent }: any, { restored }: { restored: boolean }) {
  const system = createSystem();
  await system.follow(before);
  const [copied, restore] = [system.uids(), system.copy({ early })];
  await system.follow(undone);
  if (restored) await restore(agent);
  // A restore undoes a keep annotation that no manifest has, like any other edit of a live object.
  else system.loseLeftMarks();
  await system.reconcile();
  const uidChanged = system.entries().filter((entry) => entry.uidChanged);
  await system.follow(after);
  const left = copied.filter((uid) => system.uids().includes(uid));
  return { left, kept: left.filter((uid) => !system.pruneWasHeld(uid)), uidChanged };
}

describe.each([
  ["one work", ["a"]],
  ["two works that share and move objects", ["a", "b"]],
])("a restore of etcd under %s", (_name, works) => {
  const holds = (check: (history: unknown) => Promise<void>) =>
    fc.assert(fc.asyncProperty(histories(works), check), {
      seed: 11,
      numRuns: 800,
    });

  test("deletes nothing that would have stayed without it", () =>
    holds(async (history) => {
      const { kept } = await outcome(history, { restored: false });
      expect((await outcome(history, { restored: true })).left).toEqual(expect.arrayContaining(kept));
    }));

  test("takes no object for a copy, as it changes no UID", () =>
    holds(async (history) => {
      expect((await outcome(history, { restored: true })).uidChanged).toEqual([]);
    }));
});
