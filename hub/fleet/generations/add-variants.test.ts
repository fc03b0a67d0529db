import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { SignatureSchema } from "../../../proto/gen/spokework/v1/head_pb.js";
import type { Assignment } from "../../../shared/workset/variants.js";
import {
  decodeVariants,
  encodeVariants,
  selectVariant,
  variantSet,
} from "../../../shared/workset/variants.js";
import { addVariants } from "./add-variants.js";

/** Each is written "cluster key input capabilities content", with "own" or "signed" after it where that holds. */
function setOf(...lines: string[]) {
  const assignments = lines.map((line): [string, Assignment] => {
    const [cluster = "", key = "", inputDigest = "", capabilitiesDigest = "", content = "", ...flags] =
      line.split(" ");
    const owner = flags.includes("own") ? cluster : "";
    const variant = {
      key,
      inputDigest,
      capabilitiesDigest,
      cluster: owner,
      adopting: false,
      manifests: [Buffer.from(content)],
    };
    const signed = flags.includes("signed") && { signature: create(SignatureSchema), signedDigest: content };
    return [cluster, { variant, ...signed }];
  });
  return decodeVariants(encodeVariants(variantSet(new Map(assignments))));
}

const stored = setOf("a k1 i1 v1 x", "b k2 i2 v1 y own");

test.each<[string, string, string]>([
  ["the same", "a k1 i1 v1 x", "nothing to store"],
  ["other generated values", "b k2 i2 v1 z own", "nothing to store"],
  ["a new cluster that shares a variant", "c k1 i1 v1 x", "nothing to store"],
  ["new values", "a k3 i3 v1 z", "serves [a]"],
  ["a new cluster with values that another has to itself", "c k2 i2 v1 z own", "serves [c]"],
  ["a signature for a new cluster", "c k1 i1 v1 x signed", "serves [c]"],
  ["capabilities that make no difference", "a k1 i1 v2 x", "serves []"],
  ["capabilities that make one", "a k1 i1 v2 z", "a new generation"],
  ["another file for known values", "c k1 i9 v1 z", "a new generation"],
  ["other generated values that are signed", "b k2 i2 v1 z own signed", "a new generation"],
])("applying %s", (_name, line, expected) => {
  const added = addVariants(stored, setOf(line), (name) => ({ name, capabilitiesDigest: "v1" }));
  const change = added?.set === stored ? "nothing to store" : `serves [${added?.served}]`;
  expect(added ? change : "a new generation").toBe(expected);
});

test("a cluster without an assignment keeps the variant that it has when its capabilities change", () => {
  const set = setOf("a k i v1 old", "b k i v2 new");
  const contentFor = (heldCapabilitiesDigest?: string) =>
    String(
      selectVariant(set, "k", { name: "c", capabilitiesDigest: "v2", heldCapabilitiesDigest })?.variant
        .manifests,
    );
  expect([contentFor(), contentFor("v1")]).toEqual(["new", "old"]);
});

test("a message that gives one cluster's own variant to another is refused", () => {
  const message = encodeVariants(stored);
  message.assignments[1]!.cluster = "c";
  expect(() => decodeVariants(message)).toThrow("variants.assignments[1]: variant 1 is for b alone");
});
