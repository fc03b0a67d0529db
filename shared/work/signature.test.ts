import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { parseSelector } from "./selector.js";
import { type Intent, keyId, signatureProblem, signIntent } from "./signature.js";

const { privateKey, publicKey } = generateKeyPairSync("ed25519");
const other = generateKeyPairSync("ed25519").publicKey;
const apply: Intent = { action: "apply", digest: "d1" };
const signature = signIntent(privateKey, "web", "edge-1", apply, 1000);

test("a signature holds under any one of the trusted keys", () => {
  expect(signatureProblem(signature, [other, publicKey], "web", "edge-1", apply)).toBeUndefined();
  expect(signatureProblem(signature, [other], "web", "edge-1", apply)).toContain("not trusted");
  expect(signatureProblem(undefined, [publicKey], "web", "edge-1", apply)).toContain("not signed");
});

test.each<[string, Partial<typeof signature>, string, string, Intent]>([
  ["work", {}, "api", "edge-1", apply],
  ["cluster", {}, "web", "edge-2", apply],
  ["content", {}, "web", "edge-1", { action: "apply", digest: "d2" }],
  ["action", {}, "web", "edge-1", { action: "sync", digest: "d1", forceConflicts: true, rerun: false }],
  ["time", { signedAt: 2000n }, "web", "edge-1", apply],
  ["key", { keyId: keyId(other) }, "web", "edge-1", apply],
  ["kind of target", { clusterSelector: parseSelector("") }, "web", "edge-1", apply],
  ["value", { value: new Uint8Array(3) }, "web", "edge-1", apply],
])("it does not hold for another %s", (_what, change, name, cluster, intent) => {
  expect(signatureProblem({ ...signature, ...change }, [publicKey, other], name, cluster, intent)).toContain(
    "is for another",
  );
});

test("a signed selector cannot be widened", () => {
  const signed = signIntent(privateKey, "web", parseSelector("tier=edge"), apply);
  expect(signatureProblem(signed, [publicKey], "web", "any", apply)).toBeUndefined();
  expect(
    signatureProblem({ ...signed, clusterSelector: parseSelector("") }, [publicKey], "web", "any", apply),
  ).toBeDefined();
});

test("skipping hooks must be signed for, and not skipping them is the statement of 0.1.0", () => {
  const plain: Intent = { action: "delete", orphan: false };
  const signed = signIntent(privateKey, "web", "edge-1", plain);
  const problemWith = (skipHooks: boolean) =>
    signatureProblem(signed, [publicKey], "web", "edge-1", { ...plain, skipHooks });
  expect(problemWith(false)).toBeUndefined();
  expect(problemWith(true)).toContain("is for another");
});
