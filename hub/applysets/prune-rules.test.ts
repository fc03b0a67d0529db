import { expect, test } from "vitest";
import { type PruneFacts, reasonToHold } from "./prune-rules.js";

const facts: PruneFacts = {
  members: 10,
  pruned: 1,
  heldBefore: undefined,
  unlisted: false,
  fromBackup: false,
  holdsDocument: false,
};

test.each<[string, Partial<PruneFacts>, RegExp]>([
  ["one of two", { members: 2 }, /^$/],
  ["exactly a fifth", { pruned: 2 }, /^$/],
  ["more than a fifth", { pruned: 2, members: 9 }, /2 of 9/],
  ["the only member", { members: 1 }, /every member/],
  ["what was held before the set grew", { heldBefore: "2 of 9" }, /2 of 9/],
  ["what was held only for another document", { heldBefore: "a held document may take its objects" }, /^$/],
  ["one member beside a held document", { holdsDocument: true }, /held document/],
  ["a member that an approval did not list", { unlisted: true }, /did not list/],
  ["a member from before a restore", { fromBackup: true }, /restored/],
])("pruning %s", (_name, change, reason) => {
  expect(reasonToHold({ ...facts, ...change })).toMatch(reason);
});
