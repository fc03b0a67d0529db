import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { WorkStateSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { encodeWork, workRecord } from "../state/records.js";
import { Works } from "../state/works.js";
import { mergeRestored } from "./from-running-agent.js";

function owning(uids: Record<string, string>) {
  const inventory = Object.entries(uids).map(([name, uid]) => ({
    resourceMeta: { version: "v1", kind: "ConfigMap", resource: "configmaps", namespace: "default", name },
    uid,
    owned: true,
  }));
  const works = new Works({ save: async () => undefined });
  return { works, work: works.add("web", create(WorkStateSchema, { head: { name: "web" }, inventory })) };
}

// The Lease and the Secrets can each show one restore, and then the same records are merged twice.
test.each([1, 2])("a work owns the restored objects of its deleted namesake after %i merges", (merges) => {
  const record = workRecord("web");
  const { works, work } = owning({ listed: "new" });
  const reloaded: any = {
    records: new Map([[record, encodeWork(work)]]),
    changed: new Set([record]),
    strays: [{ record, parts: encodeWork(owning({ listed: "old", dropped: "old" }).work) }],
  };
  const context: any = { works, ledger: { gone: new Map() } };
  for (let count = 0; count < merges; count++) mergeRestored(context, reloaded);
  const entries = [...work.inventory.entries.values()];
  expect(entries.map(({ resourceMeta, uid, owned }) => [resourceMeta?.name, uid, owned])).toEqual([
    ["listed", "old", true],
    ["dropped", "old", true],
  ]);
});
