import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createSystem, hidesWhoHeld, marks, names, writeTo } from "../support/modelled-cluster.js";

/** After "b first", the agent has looked at the cluster with the work b before it gets the work a. */
type Gap = "none" | "offline" | "paused" | "b first";

/** Which of the objects that existed before the gap are left after it, and after the writes that follow it. */
async function survivors(before: any[], during: any[], gap: Gap, after: any[] = [], system = createSystem()) {
  await system.follow(before);
  const existing = system.uids();
  for (const change of during) {
    await system.write(change);
    if (gap === "none" || gap === "paused") await system.deliver();
    if (gap === "none") await system.reconcile();
  }
  if (gap === "b first") await system.deliverInTurn(["b", "a"]);
  await system.deliver();
  await system.reconcile();
  await system.follow(after);
  return existing.filter((uid) => system.uids().includes(uid));
}

const histories = (...works: string[]) =>
  [
    fc.array(writeTo(...works), { minLength: 1, maxLength: 3 }),
    fc.array(writeTo(...works), { minLength: 2, maxLength: 6 }),
    fc.constantFrom<Gap>("offline", "paused", "b first"),
    fc.array(writeTo(...works), { maxLength: 2 }),
  ] as const;

function keepsAsMuch(works: string[], system: () => ReturnType<typeof createSystem>) {
  return fc.asyncProperty(...histories(...works), async (before, during, gap, later) => {
    const after = hidesWhoHeld(during, works) ? [] : later;
    const informedSystem = system();
    const left = await survivors(before, during, "none", after, informedSystem);
    const informed = left.filter((uid) => !informedSystem.pruneWasHeld(uid));
    expect(await survivors(before, during, gap, after, system())).toEqual(expect.arrayContaining(informed));
  });
}

test.each([
  ["one work", ["a"]],
  ["two works that share and move objects", ["a", "b"]],
])("an agent that misses writes to %s keeps all that it would have kept", async (_name, works) => {
  await fc.assert(keepsAsMuch(works, createSystem), { seed: 11, numRuns: 1200 });
});

test("the property fails for an agent that is sent only the newest write", async () => {
  const property = keepsAsMuch(["a"], () => createSystem({ withTransitions: false }));
  expect((await fc.check(property, { seed: 11, numRuns: 600, endOnFailure: true })).failed).toBe(true);
});

test("a mark that a missed generation takes back keeps nothing", async () => {
  const generation = (listing: any) => ({ work: "a", listing });
  const during = [generation({ x: marks[0] }), generation({ x: {} }), generation({})];
  expect(await survivors([generation({ x: {} })], during, "offline")).toEqual([]);
});

test("a work that only read an object does not keep it from being deleted with its own work", async () => {
  const before = [
    { work: "owner", listing: { x: {} } },
    { work: "reader", listing: { x: { "spokework.dev/update-strategy": "ReadOnly" } } },
  ];
  const during = ["reader", "owner"].map((work) => ({ work, orphan: false }));
  expect(await survivors(before, during, "offline")).toEqual([]);
});

test.each([
  ["one work", ["a"]],
  ["two works", ["a", "b"]],
])(
  "whatever %s went through, a generation that lists every object plainly is applied",
  async (_name, works) => {
    const listing = Object.fromEntries(names.map((name) => [name, {}]));
    const plain = works.map((work) => ({ work, listing }));
    const property = fc.asyncProperty(...histories(...works), async (before, during, gap) => {
      const system = createSystem();
      await survivors(before, during, gap, plain, system);
      expect(system.waits()).toEqual([]);
    });
    await fc.assert(property, { seed: 11, numRuns: 400 });
  },
);

describe.each<Gap>(["offline", "paused", "b first"])("a later deletion, after the gap %s", (gap) => {
  const [orphansA, listsInB] = [
    { work: "a", orphan: true },
    { work: "b", listing: { x: {} } },
  ];
  const marksThenReads = [marks[0], marks[5], undefined].map((x) => ({ work: "b", listing: x ? { x } : {} }));

  test.each<[string, any[], string, number]>([
    ["leaves what was orphaned, and then listed by another work", [orphansA, listsInB], "b", 1],
    ["takes what another work had listed before it was orphaned", [listsInB, orphansA], "b", 0],
    ["leaves what another work marked, and then only read", marksThenReads, "a", 1],
  ])("%s", async (_name, during, work, left) => {
    const before = [{ work: "a", listing: { x: {} } }];
    expect(await survivors(before, during, gap, [{ work, orphan: false }])).toHaveLength(left);
  });
});
