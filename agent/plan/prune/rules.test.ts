import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { InventoryEntrySchema } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import type { Item } from "../../model/item.js";
import { dropped, object, planned } from "../items.fixture.js";

const map = (metadata = {}): Item => dropped(object("ConfigMap", "x", { metadata }));
const withEntry = (changes: object): Item => ({ ...map(), entry: { ...map().entry!, ...changes } });
const sharer = { work: "other", entry: create(InventoryEntrySchema), exclusive: false, removing: false };
const successors = new Map([[map().key, { name: "next", refused: false }]]);
const terminating = { deletionTimestamp: "2026-01-01T00:00:00Z" };

test.each([
  ["is the work's own", map(), {}, "delete"],
  ["has not been seen", { ...map(), live: undefined }, {}, "read"],
  ["is gone", { ...map(), live: null }, {}, "forget"],
  ["a sharer is removing", { ...map(), sharers: [{ ...sharer, removing: true }] }, {}, "Progressing"],
  ["a WorkSet is going to take", map(), { successors }, "WaitingForWorkSet"],
  [
    "a held document may take",
    map(),
    { successors: new Map([[map().key, { name: "next", refused: false, heldBy: "prod" }]]) },
    "WaitingForApproval",
  ],
  ["another work shares", { ...map(), sharers: [sharer] }, {}, "release"],
  ["its manifest kept", withEntry({ keepOnPrune: true }), {}, "release"],
  ["is annotated to stay", map({ annotations: { "spokework.dev/prune": "false" } }), {}, "release"],
  ["its work's deletion orphans", map(), { deleting: { orphan: true } }, "release"],
  ["has another UID", withEntry({ owned: false, uidChanged: true }), {}, "UidChanged"],
  ["the work only wrote to", withEntry({ owned: false }), {}, "release"],
  ["the work never wrote to", withEntry({ owned: false, manager: "another" }), {}, "forget"],
  ["is terminating", map(terminating), {}, "Terminating"],
  ["another work lists", { ...map(), listedBy: "other" }, {}, "WaitingForOtherWork"],
  ["the agent needs", { ...map(), neededByAgent: true as const }, {}, "release"],
])("a dropped object that %s", (_name, item, input, next) => {
  expect(planned([item], input)).toEqual({ x: next });
});
