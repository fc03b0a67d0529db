import { create } from "@bufbuild/protobuf";
import { GoneWorkSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { WorkReportSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import { workRecord } from "../state/records.js";
import type { Work } from "../state/work.js";
import { leftBehindConditions } from "../status/left-behind.js";
import type { Context } from "./context.js";

/** Replaces a deleted work, whose inventory is empty, by its tombstone in the ledger. */
export function retire({ works, ledger, deleted, cache }: Context, { name, desired, inventory }: Work): void {
  const { uid, specStamp, pauseStamp, workSet, team } = desired.head;
  const remembered = { released: [...inventory.released], relisted: inventory.relisted };
  const conditions = leftBehindConditions(inventory);
  works.delete(name);
  ledger.gone.set(
    name,
    create(GoneWorkSchema, {
      name,
      specStamp,
      pauseStamp,
      syncStamp: desired.newestSyncStamp,
      lastSignedAt: desired.lastSignedAt,
      ...remembered,
      listsReleased: true,
    }),
  );
  ledger.onceWorks.delete(name);
  ledger.saver.touch();
  deleted.set(
    name,
    create(WorkReportSchema, {
      name,
      uid,
      specStamp,
      pauseStamp,
      workSet,
      team,
      gone: true,
      memory:
        remembered.released.length + Object.keys(remembered.relisted).length > 0 ? remembered : undefined,
      status: conditions.length > 0 ? { conditions } : undefined,
    }),
  );
  void cache.follow(name, []);
}

/** Stores a retired work's tombstone, removes its record, and only then tells the hub. After a failure it runs again. */
export async function finishDeletion(context: Context, name: string): Promise<void> {
  const report = context.deleted.get(name);
  if (!report) return;
  await context.ledger.saver.flush();
  await context.store.remove(workRecord(name));
  context.deleted.delete(name);
  context.reporter.report(report);
  context.log.info({ work: name }, "deleted");
}
