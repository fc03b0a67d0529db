import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { FingerprintSchema, MembershipSchema } from "../../proto/gen/spokework/v1/membership_pb.js";
import { GenerationSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { isRolledBack, type Member, stateOf } from "./membership.js";

const stored = { digest: "d", contextDigest: "c", selectedFiles: { a: "1" } };
const member: Member = {
  membership: create(MembershipSchema, { applySet: "prod", fingerprint: stored, epoch: 1n }),
  ...{ generation: 1, deleted: false, pinned: "", paused: false, signed: false },
};

test.each<[string, Partial<Member>, object, string]>([
  ["the same document", {}, {}, "Unchanged"],
  ["another digest", {}, { digest: "e" }, "Changed"],
  ["another file for the same values", {}, { selectedFiles: { a: "2" } }, "Changed"],
  ["a file for a new cluster", {}, { selectedFiles: { a: "1", b: "2" }, contextDigest: "n" }, "Outdated"],
  ["a cluster to try again", {}, { contextDigest: "n" }, "Outdated"],
  ["a store that was restored", { membership: { ...member.membership, epoch: 0n } }, {}, "Outdated"],
  ["a member that was deleted", { deleted: true }, {}, "New"],
  ["another set's member", { membership: { ...member.membership, applySet: "test" } }, {}, "New"],
  ["a rollback", { pinned: "RolledBack" }, {}, "RolledBack"],
  ["a rollback and a new cluster", { pinned: "RolledBack" }, { contextDigest: "n" }, "RolledBack"],
  ["a rollback and new content", { pinned: "RolledBack" }, { digest: "e" }, "Changed"],
])("the state of %s", (_name, change, given, state) => {
  const fingerprint = create(FingerprintSchema, { ...stored, ...given });
  expect(stateOf({ ...member, ...change }, "prod", fingerprint, 1n)).toBe(state);
});

test.each([
  ["no rollback", [0, 0], 2, false],
  ["a rollback", [0, 0, 1], 2, true],
  ["a rollback of the rollback", [0, 0, 1, 2], 2, false],
  ["a rollback that the document has since agreed with", [0, 0, 1], 3, false],
  ["a return to what a rollback brought back", [0, 0, 1, 2, 3], 2, true],
])("whether a member is rolled back after %s", (_name, rollbacks, generation, expected) => {
  const history = rollbacks.map((rollbackOf, index) =>
    create(GenerationSchema, { generation: index + 1, rollbackOf }),
  );
  expect(isRolledBack(history, generation)).toBe(expected);
});
