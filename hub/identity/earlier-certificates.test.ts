import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { CredentialRecordSchema } from "../../proto/gen/spokework/v1/identity_pb.js";
import { newClaims } from "../model/claims.js";
import { withKey, withUse } from "./credential-record.js";
import { claimsOfKey, withRenewal, withTrustedKey } from "./earlier-certificates.js";

const agent = newClaims("edge", "agent", 1000);
const renewed = { ...agent, keySerial: 1, keyId: "second" };
const joined = create(CredentialRecordSchema, { claims: agent, keyId: "first" });

test("an agent's key is known from its join, its next key from the renewal, and only that one after a session", () => {
  const knownKeys = (record = joined) => ["first", "second", "other"].map((id) => claimsOfKey(record, id));
  expect(knownKeys()).toEqual([agent, undefined, undefined]);
  const pending = withRenewal(joined, renewed);
  expect(knownKeys(pending)).toEqual([agent, renewed, undefined]);
  expect(withRenewal(pending, renewed)).toBeUndefined();
  expect(knownKeys(withKey(pending, renewed))).toEqual([undefined, renewed, undefined]);
});

test("a trusted certificate brings a restored record up to date, but cannot swap the key of the same claims", () => {
  const later = newClaims("edge", "agent", 2000);
  expect(claimsOfKey(withTrustedKey(joined, renewed, 0, "second"), "second")).toEqual(renewed);
  expect(claimsOfKey(withTrustedKey(joined, later, 0, "other"), "other")).toEqual(later);
  expect(withTrustedKey(joined, agent, 0, "other")).toBeUndefined();
  expect(withTrustedKey({ ...joined, revokedAt: 1500n }, renewed, 0, "second")).toBeUndefined();
});

test("a next key that someone else has asked for is forgotten when the agent moves to the new CA", () => {
  const pending = withRenewal(joined, renewed);
  expect(claimsOfKey(withUse(pending, { ...agent, rotation: 1 }, 0, "first"), "second")).toBeUndefined();
  expect(claimsOfKey(withUse(pending, { ...renewed, rotation: 1 }, 0, "second"), "second")).toEqual(renewed);
});

test("it names the key of a record that has none, and cannot raise the recorded role", () => {
  const viewer = newClaims("ci", "viewer", 1000);
  const record = create(CredentialRecordSchema, { claims: viewer });
  expect(claimsOfKey(withTrustedKey(record, { ...viewer, role: "admin" }, 0, "own"), "own")).toEqual(viewer);
  expect(claimsOfKey(withTrustedKey(undefined, viewer, 0, "own"), "own")).toEqual(viewer);
  expect(claimsOfKey(withTrustedKey({ ...joined, keyId: "" }, renewed, 0, "second"), "second")).toEqual(
    renewed,
  );
});

test("a use records the certificate's CA and key once, and then writes nothing", () => {
  const moved = { ...agent, rotation: 1 };
  const used = withUse({ ...joined, keyId: "" }, moved, 0, "first");
  expect(used).toEqual({ ...joined, claims: moved });
  expect(withUse(used, moved, 0, "first")).toBeUndefined();
  expect(withUse(used, moved, 0, "other")).toBeUndefined();
  expect(withUse(used, agent, 0, "first")?.claims?.rotation).toBe(0);
});
