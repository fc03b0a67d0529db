import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ApplySetDocumentSchema } from "../../proto/gen/spokework/v1/apply_set_pb.js";
import { MembershipSchema } from "../../proto/gen/spokework/v1/membership_pb.js";
import { type PruneFacts, reasonToHold } from "./prune-rules.js";

const release = (name: string, chart = "shop") => ({ name, namespace: "store", chart });
const facts: PruneFacts = {
  member: {
    document: { kind: "ManifestWork", cluster: "a", name: "old" },
    membership: create(MembershipSchema, { epoch: 1n, fingerprint: { releases: [release("old")] } }),
    ...{ generation: 1, deleted: false, pinned: "", paused: false, signed: false },
  },
  ...{ members: 10, pruned: 1, heldBefore: undefined, holdsDocument: false, epoch: 1n },
  ...{ documents: [], newDocuments: [] },
};

function added(cluster: string, ...releases: object[]): Partial<PruneFacts> {
  const documents = [
    create(ApplySetDocumentSchema, { ref: { cluster, name: "new" }, fingerprint: { releases } }),
  ];
  return { documents, newDocuments: documents };
}

test.each<[string, Partial<PruneFacts>, RegExp]>([
  ["one of two", { members: 2 }, /^$/],
  ["exactly a fifth", { pruned: 2 }, /^$/],
  ["more than a fifth", { pruned: 2, members: 9 }, /2 of 9/],
  ["the only member", { members: 1 }, /every member/],
  ["what was held before the set grew", { heldBefore: "2 of 9" }, /2 of 9/],
  ["what was held only for another document", { heldBefore: "a held document may take its objects" }, /^$/],
  ["one member beside a held document", { holdsDocument: true }, /held document/],
  ["a member from before a restore", { epoch: 2n }, /restored/],
  ["a renamed document that keeps its release", added("a", release("old")), /^$/],
  ["a renamed document whose release is renamed too", added("a", release("new")), /release's name/],
  ["a work whose chart a new WorkSet has under another name", added("", release("new")), /release's name/],
  ["a work whose chart is new on another cluster", added("b", release("new")), /^$/],
  ["a work beside a new one of another chart", added("a", release("new", "blog")), /^$/],
])("pruning %s", (_name, change, reason) => {
  expect(reasonToHold({ ...facts, ...change })).toMatch(reason);
});
