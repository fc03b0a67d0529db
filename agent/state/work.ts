import { create } from "@bufbuild/protobuf";
import { type WorkState, WorkStateSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { WorkHeadSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { Generations } from "../model/generation.js";
import type { Item } from "../model/item.js";
import { Attempts } from "./attempts.js";
import { DesiredState } from "./desired.js";
import { Inventory } from "./inventory.js";
import { ObservedState } from "./observed.js";
import { createSaver, type Saver } from "./saver.js";
import { WriteAhead } from "./write-ahead.js";

/** A work as the agent holds it. Its three parts change only through their own methods. */
export interface Work {
  readonly name: string;
  readonly desired: Readonly<DesiredState>;
  readonly inventory: Readonly<Inventory>;
  readonly attempts: Readonly<Attempts>;
  readonly observed: ObservedState;
  /** Stores the desired state and the inventory, together in one record. */
  readonly saver: Saver;
  readonly writeAhead: WriteAhead;
}

/** Connects a work to the rest of the agent. */
export interface WorkHooks {
  save(work: Work): Promise<void>;
  /** The work's inventory has gained or lost an object. */
  onAdd(work: Work, key: string): void;
  onRemove(work: Work, key: string): void;
}

/** Without hooks it is a throwaway: nothing is stored, and no other work knows of it. */
export function createWork(
  name: string,
  stored: WorkState = create(WorkStateSchema),
  generations: Generations = {},
  hooks?: WorkHooks,
): Work {
  const saver = createSaver(async () => hooks?.save(work));
  const writeAhead = new WriteAhead(saver);
  const attempts = new Attempts();
  const head = stored.head ?? create(WorkHeadSchema, { name });
  const desired = new DesiredState({ ...stored, head }, generations, writeAhead, () => attempts.reset());
  const inventory = new Inventory(stored, {
    writeAhead,
    revision: () => desired.head.specStamp?.revision ?? 0n,
    onAdd: (key) => hooks?.onAdd(work, key),
    onRemove: (key) => hooks?.onRemove(work, key),
  });
  const work: Work = { name, desired, inventory, attempts, observed: new ObservedState(), saver, writeAhead };
  for (const key of inventory.entries.keys()) hooks?.onAdd(work, key);
  return work;
}

/** The spec that an item comes from, and whose executor acts on it. */
export function specOf({ desired }: Work, { forHooks }: Item): WorkSpec | undefined {
  return forHooks ? desired.newest?.spec : desired.spec;
}

/** What the work remembers across restarts, beside its bundle. */
export function stateOf({ desired, inventory }: Work): WorkState {
  const { head, syncStamp, syncId, lastSignedAt, expirable, enforcedDigest, operations } = desired;
  const { records, rerunStamp, historyLost, clusterUids } = inventory.once;
  return create(WorkStateSchema, {
    head,
    syncStamp,
    syncId,
    lastSignedAt,
    expirable,
    enforcedDigest,
    ...operations,
    inventory: [...inventory.entries.values()],
    released: [...inventory.released],
    relisted: inventory.relisted,
    appliedOnce: [...records.values()],
    rerunStamp,
    historyLost,
    clusterUids,
  });
}
