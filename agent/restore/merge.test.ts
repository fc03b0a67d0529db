import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { InventoryEntrySchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { StampSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import { AppliedOnceSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import { liveObject } from "../live/live-object.js";
import { observeEntry } from "../plan/ownership/inventory-entry.js";
import { mergeInventories, moreCertainRecords, relistedSince } from "./merge.js";

type Entry = MessageInitShape<typeof InventoryEntrySchema>;
const inventory = (entry?: Entry) => new Map(entry ? [["key", create(InventoryEntrySchema, entry)]] : []);
const ours = { uid: "old", owned: true };

test.each<[string, Entry | undefined, Entry | undefined, string[], object]>([
  ["a pruned object is ours to prune again", ours, undefined, [], { ...ours, keepOnPrune: false }],
  ["a released object is kept", ours, undefined, ["key"], { keepOnPrune: true, keepOnDelete: true }],
  [
    "a re-created one is ours under both UIDs",
    ours,
    { uid: "new", owned: true },
    [],
    { ...ours, otherUid: "new" },
  ],
  [
    "one that was orphaned and listed again is not ours",
    ours,
    { uid: "old" },
    [],
    { owned: false, otherUid: "" },
  ],
  ["one seen before the restore was noticed is ours", ours, { uid: "old", uidChanged: true }, [], ours],
  [
    "a later adoption counts only with our label",
    { uid: "old" },
    ours,
    [],
    { owned: false, otherUid: "old" },
  ],
  ["a later keep mark holds", ours, { ...ours, keepOnDelete: true }, [], { ...ours, keepOnDelete: true }],
  [
    "the last apply is the restored one",
    { ...ours, lastApply: { manifestDigest: "1" } },
    { ...ours, lastApply: { manifestDigest: "2" } },
    [],
    { lastApply: { manifestDigest: "1" } },
  ],
])("after a restore, %s", (_name, restored, later, released, merged) => {
  const entries = mergeInventories(inventory(restored), inventory(later), new Set(released), new Set());
  expect(entries.get("key")).toMatchObject(merged);
});

test.each<[string, Entry | undefined, object]>([
  ["is not ours before it has been read", {}, { uid: "old", owned: false }],
  ["is not ours although its successor was", { uid: "new", owned: true }, { uid: "old", owned: false }],
  ["is kept although its successor was pruned", undefined, { keepOnPrune: true, keepOnDelete: true }],
  ["is ours if it was adopted again", ours, ours],
])("an object that was orphaned and listed again after the copy %s", (_name, later, merged) => {
  const entries = mergeInventories(inventory(ours), inventory(later), new Set(), new Set(["key"]));
  expect(entries.get("key")).toMatchObject(merged);
});

test.each([
  ["the nonce of the restored intent is ours", "intent", true],
  ["another nonce is not ours", "other", false],
])("an object seen before the restore was noticed, with %s", (_name, nonce, owned) => {
  const later = { uid: "old", uidChanged: true, nonce: "later" };
  const merged = mergeInventories(inventory({ nonce: "intent" }), inventory(later), new Set(), new Set());
  const item = {
    entry: merged.get("key"),
    live: { uid: "old", nonce, labelled: true, appliers: [] },
    sharers: [],
  };
  expect(observeEntry(item as any, undefined, () => "next")).toMatchObject({ uid: "old", owned });
});

test.each<[string, Entry, Entry]>([
  ["has not been read since", {}, {}],
  ["was seen before the restore was noticed", {}, { uid: "old", uidChanged: true }],
  ["has had a successor", {}, { uid: "new", owned: true }],
  ["had replaced one of ours", { uid: "older", owned: true }, {}],
  ["had replaced a copy", { uid: "older", uidChanged: true }, {}],
])(
  "an orphan that was only an intent in the copy, and %s, is neither ours nor a copy",
  (_name, intent, later) => {
    const [restored, relisted] = [
      { ...intent, nonce: "intent" },
      { ...later, nonce: "later" },
    ].map((entry) => inventory({ ...entry, manager: "m" }));
    const entry = mergeInventories(restored!, relisted!, new Set(), new Set(["key"])).get("key");
    const managedFields = [{ manager: "m", operation: "Apply", fieldsV1: { "f:data": {} } }];
    const marks = {
      labels: { "spokework.dev/managed": "true" },
      annotations: { "spokework.dev/nonce": "intent" },
    };
    const live = liveObject({ metadata: { uid: "old", ...marks, managedFields } });
    const seen = observeEntry({ entry, live, sharers: [] } as any, undefined, () => "next");
    expect(seen).toMatchObject({ uid: "old", owned: false, uidChanged: false });
  },
);

test.each([
  ["with its nonce is still ours", { "spokework.dev/nonce": "first" }, true],
  ["that was orphaned, and so has none, is not", {}, false],
])(
  "a restored object that a deleted work saw before the restore was noticed, %s",
  (_name, annotations, owned) => {
    const managedFields = [{ manager: "m", operation: "Apply", fieldsV1: { "f:data": {} } }];
    const body = { metadata: { uid: "old", annotations, managedFields } };
    const entry = create(InventoryEntrySchema, { nonce: "later", manager: "m" });
    const seen = observeEntry({ entry, live: liveObject(body), sharers: [] } as any, undefined, () => "next");
    const merged = mergeInventories(inventory(ours), inventory(seen), new Set(), new Set());
    expect(merged.get("key")).toMatchObject({ uid: "old", owned });
  },
);

test("only what was listed again after the restored write counts", () => {
  const restored = create(StampSchema, { revision: 2n });
  expect([...relistedSince({ before: 1n, within: 2n, after: 3n }, restored)]).toEqual(["after"]);
});

test("an apply-once record is replaced only by one that knows more", () => {
  const ascending = [
    { unconfirmed: true },
    { outcome: [{ type: "Ready", status: "False", reason: "InProgress" }] },
    { outcome: [{ type: "Ready", status: "False", reason: "Failed" }] },
  ].map((record) => create(AppliedOnceSchema, { digest: "d", ...record }));
  expect(moreCertainRecords(ascending, new Map())).toEqual(ascending);
  for (const [index, held] of ascending.entries())
    expect(moreCertainRecords(ascending, new Map([["d", held]]))).toEqual(ascending.slice(index + 1));
});
