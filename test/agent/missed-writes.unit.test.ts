import { create } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect, test } from "vitest";
import { handOver } from "../../agent/controller/hand-over.js";
import { takeTransition } from "../../agent/intake/transitions.js";
import { fieldsDigest, liveObject, valuesDigest } from "../../agent/live/live-object.js";
import { manifestOf } from "../../agent/model/apply-patch.js";
import { desiredObjects } from "../../agent/model/desired-object.js";
import { readManifests } from "../../agent/model/manifests.js";
import { observeEntry } from "../../agent/plan/ownership/inventory-entry.js";
import { plan } from "../../agent/plan/plan.js";
import { type ReleaseStep, stepOf } from "../../agent/plan/steps.js";
import { newNonce } from "../../agent/state/inventory.js";
import type { Work } from "../../agent/state/work.js";
import { Works } from "../../agent/state/works.js";
import { loadTransitions } from "../../hub/delivery/missed-generations.js";
import { contentOf } from "../../hub/works/content.js";
import type { StepInput } from "../../hub/works/step-input.js";
import { applyStep, deleteStep } from "../../hub/works/steps.js";
import { LastApplySchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { StatusRecordSchema, type WorkRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import { canonicalJson } from "../../shared/base/json.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { supersedes } from "../../shared/work/stamp.js";

// The hub's real write steps and the agent's real planner, around a cluster that is a map of objects.

const epoch = 1n;
const names = ["x", "y", "z"];
const marks = [
  { "spokework.dev/prune": "false" },
  { "helm.sh/resource-policy": "keep" },
  { "kustomize.toolkit.fluxcd.io/prune": "disabled" },
  { "argocd.argoproj.io/sync-options": "Prune=false" },
  { "argocd.argoproj.io/sync-options": "Delete=false" },
  { "spokework.dev/update-strategy": "ReadOnly" },
  { "spokework.dev/actuation-mode": "Paused" },
];
const identifier = (name: string) => ({ resource: "configmaps", namespace: "default", name });
const options = [
  { deleteOption: { propagationPolicy: "Orphan" } },
  {
    deleteOption: {
      propagationPolicy: "SelectivelyOrphan",
      selectivelyOrphans: { orphaningRules: [identifier("x")] },
    },
  },
  { manifestConfigs: [{ resourceIdentifier: identifier("y"), updateStrategy: { type: "ReadOnly" } }] },
];
const sometimes = <T extends object>(values: T[]) => fc.oneof(fc.constant({}), fc.constantFrom(...values));
const listing = fc.dictionary(fc.constantFrom(...names), sometimes(marks));
const writeTo = (...works: string[]) =>
  fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({ work: fc.constantFrom(...works), listing, options: sometimes(options) }),
    },
    { weight: 1, arbitrary: fc.record({ work: fc.constantFrom(...works), orphan: fc.boolean() }) },
  );

function specOf(write: any) {
  const manifests = Object.entries(write.listing).map(([name, annotations]) =>
    Buffer.from(
      canonicalJson({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, annotations } } as any),
    ),
  );
  return create(WorkSpecSchema, { ...write.options, workload: { manifests } });
}

/** Computes once for each object. The writes and the stored objects never change, and are read many times. */
function memoized<Result>(compute: (input: any) => Result): (input: object) => Result {
  const results = new WeakMap<object, Result>();
  return (input) => {
    if (!results.has(input)) results.set(input, compute(input));
    return results.get(input)!;
  };
}
const contentOfWrite = memoized((write) => contentOf(specOf(write)));
const liveOf = memoized(liveObject);

function createSystem({ withTransitions = true } = {}) {
  const records = new Map<string, WorkRecord>();
  const bundles = new Map<string, Uint8Array>();
  const works = new Works({ save: async () => undefined });
  const objects = new Map<string, any>();
  let clock = 0;

  async function write(change: any) {
    const record = records.get(change.work);
    const reported = create(StatusRecordSchema, {
      specStamp: works.get(change.work)?.desired.head.specStamp,
    });
    const known: StepInput = {
      name: change.work,
      author: "",
      epoch,
      now: ++clock,
      record,
      reported,
      listed: !!record,
    };
    const content = change.listing && (await contentOfWrite(change));
    if (content) bundles.set(content.digest, content.bundle);
    const next = content ? applyStep(known, { content }) : record && deleteStep(known, change);
    if (next) records.set(change.work, next);
  }

  async function deliver() {
    for (const [name, { head, transitions, keptDigests }] of records) {
      const work = works.get(name) ?? works.add(name);
      const blobs = {
        get: async (digest: string) => bundles.get(keptDigests.find((each) => each === digest)!)!,
      };
      const missed = transitions.filter(({ stamp }) => supersedes(stamp, work.desired.head.specStamp, epoch));
      for (const transition of withTransitions ? await loadTransitions(blobs, missed) : [])
        takeTransition(works, work, transition);
      const bundle = bundles.get(head!.digest)!;
      const spec = unpackBundle(bundle);
      const desired = desiredObjects(name, spec, readManifests(spec), (manifest) => ({
        ...manifest,
        resource: "configmaps",
        namespaced: true,
        deletable: true,
      }));
      work.desired.accept(head!, { spec, bundle });
      work.observed.setResolved({ spec, objects: desired, hooks: [], skipped: [] });
    }
  }

  function inputOf(work: Work) {
    const listed = new Map(work.observed.resolved!.objects.map((object) => [object.key, object]));
    const deleting = work.desired.head.tombstone;
    const keys = new Set([...(deleting ? [] : listed.keys()), ...work.inventory.entries.keys()]);
    const items = [...keys].map((key) => {
      const entry = work.inventory.entries.get(key);
      const item = {
        key,
        address: listed.get(key)?.address ?? entry!.resourceMeta!,
        desired: deleting ? undefined : listed.get(key),
        live: objects.has(key) ? liveOf(objects.get(key)) : null,
        entry,
        sharers: works.sharers(work.name, key),
      };
      item.entry = observeEntry(item, listed.get(key), newNonce);
      if (item.entry) work.inventory.set(key, item.entry);
      return item;
    });
    return { now: 0, spec: work.desired.spec, items, appliedOnce: new Map(), deleting, mayPrune: true };
  }

  /** Runs the work's next step, and says whether there was one. */
  async function runStep(work: Work) {
    const input = inputOf(work);
    const due = plan(input).find(({ next }) => next.is === "step");
    if (due?.next.is !== "step") return false;
    const { item, next } = due;
    const { key, entry, desired, live } = item;
    const manager = entry!.manager;
    const entries: any[] = objects.get(key)?.metadata.managedFields ?? [];
    const others = entries.filter((each) => each.manager !== manager);
    /** Each entry of managedFields carries the annotations that its manager set. */
    function store(managedFields: any[]) {
      const annotations = Object.assign({}, ...managedFields.map((each) => each.annotations));
      objects.set(key, { metadata: { uid: live?.uid ?? `${++clock}`, annotations, managedFields } });
    }
    if (next.action === "delete") objects.delete(key);
    if (next.action === "release") {
      const step = stepOf(due, input) as ReleaseStep;
      const { orphaned, markKept } = step;
      await handOver(works, work, step);
      // An heir takes our fields, and drops those that it does not declare.
      const left =
        orphaned || item.sharers.length === 0 ? entries.find((each) => each.manager === manager) : {};
      const mark = markKept && marks[0];
      store([...others, { annotations: { ...left?.annotations, ...mark } }]);
    }
    if (next.action !== "create" && next.action !== "update") {
      work.inventory.remove(key);
      return true;
    }
    const { annotations } = manifestOf(desired!).metadata as any;
    store([...others, { manager, operation: "Apply", fieldsV1: {}, annotations }]);
    const applied = liveOf(objects.get(key));
    const lastApply = create(LastApplySchema, {
      manifestDigest: desired!.digest,
      rulesDigest: desired!.options.rulesDigest,
      ownedFields: fieldsDigest(applied, manager),
      ownedValues: valuesDigest(applied, manager),
    });
    work.inventory.set(key, { ...entry!, uid: applied.uid, owned: entry!.owned || !live, lastApply });
    return true;
  }

  async function reconcile() {
    for (let rounds = 0, busy = true; busy; rounds++) {
      expect(rounds).toBeLessThan(50);
      busy = false;
      for (const work of works.values()) inputOf(work);
      for (const work of works.values()) busy = (await runStep(work)) || busy;
    }
  }

  return { write, deliver, reconcile, uids: () => [...objects.values()].map(({ metadata }) => metadata.uid) };
}

type Gap = "none" | "offline" | "paused";

/** Which of the objects that existed before the gap are left after it. */
async function survivors(before: any[], during: any[], gap: Gap, system = createSystem()) {
  for (const change of before) {
    await system.write(change);
    await system.deliver();
    await system.reconcile();
  }
  const existing = system.uids();
  for (const change of during) {
    await system.write(change);
    if (gap !== "offline") await system.deliver();
    if (gap === "none") await system.reconcile();
  }
  await system.deliver();
  await system.reconcile();
  return existing.filter((uid) => system.uids().includes(uid));
}

const histories = (...works: string[]) =>
  [
    fc.array(writeTo(...works), { minLength: 1, maxLength: 3 }),
    fc.array(writeTo(...works), { minLength: 2, maxLength: 6 }),
    fc.constantFrom<Gap>("offline", "paused"),
  ] as const;

function keepsAsMuch(works: string[], system: () => ReturnType<typeof createSystem>) {
  return fc.asyncProperty(...histories(...works), async (before, during, gap) => {
    const informed = await survivors(before, during, "none", system());
    expect(await survivors(before, during, gap, system())).toEqual(expect.arrayContaining(informed));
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
