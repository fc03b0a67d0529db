import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { InventoryEntrySchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { orphanedWithAll } from "../model/missed-generations.js";
import { desire } from "../plan/world.fixture.js";
import { createWork } from "../state/work.js";
import { recordSuccess } from "./record.js";

test.each([
  ["before it was planned is no orphan", true, false, false],
  ["while it was in flight is an orphan", false, true, true],
  ["both before and meanwhile is an orphan", true, true, true],
])("an object whose name was orphaned %s once it is created", (_name, before, meanwhile, isOrphan) => {
  const [desired] = desire([{ apiVersion: "batch/v1", kind: "Job", metadata: { name: "migrate" } }]);
  const { key, address } = desired!;
  const work = createWork("w");
  const entry = () => work.inventory.entries.get(key)!;
  work.inventory.set(key, create(InventoryEntrySchema, { resourceMeta: address }));
  if (before) work.inventory.keep(key, entry(), orphanedWithAll);
  const step: any = { action: "create", desired, item: { key, address, desired, entry: entry() } };
  if (meanwhile) work.inventory.keep(key, entry(), orphanedWithAll);

  const response = { code: 201, body: { metadata: { uid: "new" } } };
  const result: any = { is: "applied", response, taken: [], yielded: [] };
  recordSuccess(work, {} as any, step, result, { now: 0, updateCache() {} });
  expect([entry().uid, entry().orphaning !== undefined]).toEqual(["new", isOrphan]);
});
