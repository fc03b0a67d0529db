import { create } from "@bufbuild/protobuf";
import type { GoneWork, WorkState } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { type Stamp, TombstoneSchema, WorkHeadSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import type { Context } from "../controller/context.js";
import { readGenerations } from "../model/generation.js";
import { entriesOf } from "../state/inventory.js";
import { decodeWork, workRecord } from "../state/records.js";
import type { Parts } from "../state/secret-format.js";
import type { Reloaded } from "../state/secret-store.js";
import type { Work } from "../state/work.js";
import { releasedKeys } from "./from-hub.js";
import { type Entries, mergeInventories, relistedSince } from "./merge.js";

/** Brings back a deleted work whose objects have been restored, with a tombstone, so that it is deleted again. */
function revive({ works, log }: Context, gone: GoneWork, state: WorkState, parts: Parts): Work {
  const { name, specStamp, pauseStamp, syncStamp, lastSignedAt, released, relisted } = gone;
  const stored = state.head ?? create(WorkHeadSchema, { name });
  const tombstone = create(TombstoneSchema, { orphan: !gone.listsReleased });
  const head = { ...stored, specStamp, pauseStamp, tombstone, pause: undefined, sync: undefined };
  // Its delete hooks have run.
  const revived = { ...state, head, syncStamp, lastSignedAt, released, relisted, deletion: undefined };
  return works.add(name, revived, readGenerations(state, parts, log));
}

/** For a restore under a running agent: merges the restored records into the state in its memory. */
export function mergeRestored(context: Context, { records, changed, strays }: Reloaded): void {
  const { works, ledger } = context;
  const released = releasedKeys(context);
  function merge(work: Work, restored: Entries, stamp: Stamp | undefined, later: Entries): void {
    const relisted = relistedSince(work.inventory.relisted, stamp);
    work.inventory.recover(mergeInventories(restored, later, released, relisted));
  }
  for (const work of works.values()) {
    const record = workRecord(work.name);
    // Even an unchanged record is older than the memory if later saves were refused.
    if (!changed.has(record) && work.saver.has(work.saver.mark())) continue;
    // A stray counts for more, as the record's own Secret may then have been written after the restore.
    const others = strays.flatMap((copy) => (copy.record === record ? [copy.parts] : []));
    const copies = [records.get(record) ?? {}, ...others].flatMap((parts) => decodeWork(record, parts) ?? []);
    const restored = new Map(copies.flatMap((copy) => [...entriesOf(copy)]));
    merge(work, restored, copies.at(-1)?.head?.specStamp, work.inventory.entries);
  }
  for (const gone of ledger.gone.values()) {
    const parts = works.has(gone.name) ? undefined : records.get(workRecord(gone.name));
    const state = parts && decodeWork(workRecord(gone.name), parts);
    if (!state) continue;
    const work = revive(context, gone, state, parts);
    merge(work, work.inventory.entries, state.head?.specStamp, new Map());
  }
}
