import { create } from "@bufbuild/protobuf";
import fc from "fast-check";
import { expect } from "vitest";
import { handOver } from "../../agent/controller/hand-over.js";
import { recordSuccess } from "../../agent/controller/record.js";
import { takeTransition } from "../../agent/intake/transitions.js";
import { liveObject } from "../../agent/live/live-object.js";
import { manifestOf } from "../../agent/model/apply-patch.js";
import { desiredObjects } from "../../agent/model/desired-object.js";
import { readManifests } from "../../agent/model/manifests.js";
import { observeEntry } from "../../agent/plan/ownership/inventory-entry.js";
import { plan } from "../../agent/plan/plan.js";
import { stepOf } from "../../agent/plan/steps.js";
import { mergeHubMemory, releasedKeys } from "../../agent/restore/from-hub.js";
import { mergeRestored } from "../../agent/restore/from-running-agent.js";
import { inventoryOf } from "../../agent/restore/merge.js";
import { newNonce } from "../../agent/state/inventory.js";
import { decodeWork, encodeWork, workRecord } from "../../agent/state/records.js";
import type { Parts } from "../../agent/state/secret-format.js";
import type { Work } from "../../agent/state/work.js";
import { Works } from "../../agent/state/works.js";
import { memoryOf } from "../../agent/status/memory.js";
import { loadTransitions } from "../../hub/delivery/missed-generations.js";
import { contentOf } from "../../hub/works/content.js";
import type { StepInput } from "../../hub/works/step-input.js";
import { applyStep, deleteStep } from "../../hub/works/steps.js";
import { type InventoryEntry, WorkStateSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { WorkMemory } from "../../proto/gen/spokework/v1/report_pb.js";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { StatusRecordSchema, type WorkRecord } from "../../proto/gen/spokework/v1/store_pb.js";
import { canonicalJson } from "../../shared/base/json.js";
import { marks as agentMarks } from "../../shared/work/annotations.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { supersedes } from "../../shared/work/stamp.js";

// The hub's real write steps and the agent's real planner, around a cluster that is a map of objects.

const epoch = 1n;
const nowhere = { save: async () => undefined };
export const names = ["x", "y", "z"];
export const marks = [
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
export const writeTo = (...works: string[]) =>
  fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({ work: fc.constantFrom(...works), listing, options: sometimes(options) }),
    },
    { weight: 1, arbitrary: fc.record({ work: fc.constantFrom(...works), orphan: fc.boolean() }) },
  );

function writesTo({ listing, options }: any, name: string): boolean {
  const readOnly = options?.manifestConfigs?.some((config: any) => config.resourceIdentifier.name === name);
  return listing?.[name] && !readOnly && !listing[name]["spokework.dev/update-strategy"];
}

/**
 * Whether one of several works stops writing an object and starts again. An agent that missed both cannot tell which
 * works held the object in between. It keeps the object, but its owner may still delete it by a later write.
 */
export function hidesWhoHeld(missed: any[], works: string[]): boolean {
  const startsAgain = (own: any[], name: string) =>
    own.some((write, index) => index > 0 && writesTo(write, name) && !writesTo(own[index - 1], name));
  const byWork = works.map((work) => missed.filter((write) => write.work === work));
  return works.length > 1 && byWork.some((own) => names.some((name) => startsAgain(own, name)));
}

function specOf(write: any) {
  const manifests = Object.entries(write.listing).map(([name, annotations]) =>
    Buffer.from(
      canonicalJson({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, annotations } } as any),
    ),
  );
  return create(WorkSpecSchema, { ...write.options, workload: { manifests } });
}

function rememberedState(name: string, { specStamp, objects, released, relisted }: WorkMemory) {
  const inventory = [...inventoryOf(objects).values()];
  return create(WorkStateSchema, { head: { name, specStamp }, inventory, released, relisted });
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

/** What the agent does while its cluster's etcd is restored. */
export const agents = ["runs on", "reads before it notices", "restarts"] as const;
type Agent = (typeof agents)[number];

export function createSystem({ withTransitions = true } = {}) {
  const records = new Map<string, WorkRecord>();
  const bundles = new Map<string, Uint8Array>();
  let works = new Works(nowhere);
  const objects = new Map<string, any>();
  /** The entries as they were stored before the last write's creations. */
  const intents: [Work, string, InventoryEntry][] = [];
  const heldPrunes = new Set<string | undefined>();
  let clock = 0;
  const context = (): any => ({ works, ledger: { gone: new Map() }, clusterUids: [] });

  async function write(change: any) {
    intents.length = 0;
    if (change.erase) objects.delete(`/ConfigMap:default/${change.erase}`);
    if (change.erase) return;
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

  async function deliver(only?: string) {
    for (const [name, { head, transitions, keptDigests }] of records) {
      if (only && name !== only) continue;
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
      item.entry = observeEntry(item, listed.get(key), newNonce, {
        revision: work.desired.head.specStamp?.revision,
      });
      if (item.entry) work.inventory.set(key, item.entry);
      return item;
    });
    return { now: 0, spec: work.desired.spec, items, appliedOnce: new Map(), deleting, mayPrune: true };
  }

  function observeAll() {
    for (const work of works.values()) inputOf(work);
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
    function store(managedFields: any[], marked: boolean, nonce = live?.nonce) {
      const annotations = Object.assign({}, ...managedFields.map((each) => each.annotations));
      if (marked && nonce) annotations[agentMarks.nonce] = nonce;
      const labels = marked ? { [agentMarks.managedLabel]: "true" } : {};
      objects.set(key, { metadata: { uid: live?.uid ?? `${++clock}`, labels, annotations, managedFields } });
    }
    const step = stepOf(due, input)!;
    const record = (result: any) => recordSuccess(work, input, step, result, { now: 0, updateCache() {} });
    if (next.action === "delete") objects.delete(key);
    if (step.action === "release") {
      const { orphaned, markKept, shared } = step;
      await handOver(works, work, step);
      // An heir takes our fields, and drops those that it does not declare.
      const left =
        orphaned || item.sharers.length === 0 ? entries.find((each) => each.manager === manager) : {};
      const mark = markKept && marks[0];
      store([...others, { annotations: { ...left?.annotations, ...mark } }], shared);
    }
    if (next.action !== "create" && next.action !== "update") {
      if (next.action !== "delete") record({ is: "released" });
      return true;
    }
    const { annotations } = manifestOf(desired!).metadata as any;
    const managedFields = [...others, { manager, operation: "Apply", fieldsV1: {}, annotations }];
    store(managedFields, true, live ? live.nonce : entry!.nonce);
    if (!live) intents.push([work, key, entry!]);
    const response = { code: live ? 200 : 201, body: objects.get(key) };
    record({ is: "applied", response, taken: [], yielded: [] });
    return true;
  }

  /** Copies the cluster, and returns what restores it. An early copy has the last creations only as intents. */
  function copy({ early = false } = {}) {
    const unconfirmed = early ? intents : [];
    const confirmed = unconfirmed.map(([work, key]) => work.inventory.entries.get(key)!);
    for (const [work, key, intent] of unconfirmed) work.inventory.set(key, intent);
    const stored = new Map([...works.values()].map((work) => [workRecord(work.name), encodeWork(work)]));
    for (const [index, [work, key]] of unconfirmed.entries()) work.inventory.set(key, confirmed[index]!);
    const copied = [...objects];

    return async function restore(agent: Agent) {
      objects.clear();
      for (const [key, object] of copied) objects.set(key, object);
      if (agent === "restarts") return restartFrom(stored);
      if (agent === "reads before it notices") observeAll();
      const changed = new Set([...works.keys()].map(workRecord));
      mergeRestored(context(), { records: stored, changed, strays: [] } as any);
    };
  }

  /** A new process loads the stored records, and gets the memory that the old one reported from the hub. */
  async function restartFrom(stored: Map<string, Parts>) {
    const memories = [...works.values()].map((work) => [work.name, memoryOf(work)] as const);
    works = new Works(nowhere);
    for (const [record, parts] of stored) {
      const state = decodeWork(record, parts)!;
      works.add(state.head!.name, state);
    }
    const released = releasedKeys(context());
    for (const key of memories.flatMap(([, memory]) => memory.released)) released.add(key);
    for (const [name, memory] of memories) {
      const work = works.get(name);
      if (work) mergeHubMemory(context(), work, { memory } as any, released, epoch);
      else works.add(name, rememberedState(name, memory));
    }
    await deliver();
  }

  async function reconcile() {
    for (let rounds = 0, busy = true; busy; rounds++) {
      expect(rounds).toBeLessThan(50);
      busy = false;
      observeAll();
      for (const work of works.values()) busy = (await runStep(work)) || busy;
    }
    for (const { item, next } of waits())
      if (next.is === "waiting" && next.reason === "WaitingForApply" && !item.entry!.orphaning)
        heldPrunes.add(item.live?.uid);
  }

  /** What the planner still waits for, once it has no step left. */
  const waits = () =>
    [...works.values()].flatMap((work) => plan(inputOf(work)).filter(({ next }) => next.is !== "done"));

  return {
    write,
    deliver,
    /** The works arrive in this order, and the agent looks at the cluster after each. */
    async deliverInTurn(order: string[]) {
      for (const name of order) {
        await deliver(name);
        observeAll();
      }
    },
    reconcile,
    copy,
    /** The agent sees each write, and has carried it out before the next. */
    async follow(changes: any[]) {
      for (const change of changes) {
        await write(change);
        await deliver();
        await reconcile();
      }
    },
    /** Takes off the live objects the annotations that no work holds any more, unless those objects are orphans. */
    loseLeftMarks() {
      for (const [key, { metadata }] of objects) {
        if (!works.holding(key).some(({ inventory }) => inventory.entries.get(key)!.owned)) continue;
        const managedFields = metadata.managedFields.filter((each: any) => each.manager);
        const nonce = { [agentMarks.nonce]: metadata.annotations[agentMarks.nonce] };
        const annotations = Object.assign(nonce, ...managedFields.map((each: any) => each.annotations));
        objects.set(key, { metadata: { ...metadata, annotations, managedFields } });
      }
    },
    waits,
    /** The object was due to be deleted, and a paused one held that back. So nothing has asked to keep it. */
    pruneWasHeld: (uid: string) => heldPrunes.has(uid),
    uids: () => [...objects.values()].map(({ metadata }) => metadata.uid),
    entries: () => [...works.values()].flatMap(({ inventory }) => [...inventory.entries.values()]),
  };
}
