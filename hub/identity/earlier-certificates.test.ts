import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { CredentialRecordSchema } from "../../proto/gen/spokework/v1/identity_pb.js";
import { newClaims } from "../model/claims.js";
import { withKey, withUse } from "./credential-record.js";
import { claimsOfKey, withFirstKey, withRenewal } from "./earlier-certificates.js";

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

test("a certificate cannot name the key of a record that has one", () => {
  const later = newClaims("edge", "agent", 2000);
  for (const claims of [agent, renewed, later])
    expect(withFirstKey(joined, claims, 0, "other")).toBeUndefined();
});

test("it names the key of a record that has none, and cannot raise the recorded role", () => {
  const viewer = newClaims("ci", "viewer", 1000);
  const record = create(CredentialRecordSchema, { claims: viewer });
  expect(claimsOfKey(withFirstKey(record, { ...viewer, role: "admin" }, 0, "own"), "own")).toEqual(viewer);
  expect(claimsOfKey(withFirstKey(undefined, viewer, 0, "own"), "own")).toEqual(viewer);
  expect(claimsOfKey(withFirstKey({ ...joined, keyId: "" }, renewed, 0, "second"), "second")).toEqual(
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
