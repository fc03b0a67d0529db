import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { type CredentialRecord, CredentialRecordSchema } from "../../proto/gen/spokework/v1/identity_pb.js";
import { isOver, refuseRevokedToken, refuseTooManySignIns, signInsOf } from "./sign-in-records.js";
import { tokenWith } from "./token.fixture.js";

const token = tokenWith({});
const hour = 3_600_000n;

function signIn(revokedAt: bigint, login = {}): CredentialRecord {
  const claims = { id: "a", login: { issuer: token.issuer.url, subject: token.subject, ...login } };
  return create(CredentialRecordSchema, { claims, revokedAt, expiresAt: hour });
}

test.each([
  ["a later revocation", signIn(2000n), true],
  [
    "the revocation of this token's credential, by a clock that is behind",
    signIn(500n, { tokenIssuedAt: 1000n }),
    true,
  ],
  ["an earlier revocation", signIn(500n), false],
  ["a sign-in that is not revoked", signIn(0n, { tokenIssuedAt: 1000n }), false],
  ["another subject's revocation", signIn(2000n, { subject: "u2" }), false],
  ["a revocation at another issuer", signIn(2000n, { issuer: "https://other.example.com" }), false],
])("whether %s refuses a token", (_case, record, refuses) => {
  const check = expect(() => refuseRevokedToken(signInsOf([record], token), token));
  if (refuses) check.toThrow("from before credential a was revoked");
  else check.not.toThrow();
});

test.each([
  ["a sign-in that expired long ago", signIn(0n), true],
  ["one whose revocation still refuses tokens", signIn(10n * hour), false],
  ["any other credential", create(CredentialRecordSchema, { claims: { id: "a" }, expiresAt: hour }), false],
])("whether %s is forgotten", (_case, record, forgotten) => {
  expect(isOver(record, Number(30n * hour))).toBe(forgotten);
});

test("a subject has at most 1,000 certificates that are neither revoked nor expired", () => {
  const valid: CredentialRecord[] = Array(999).fill(signIn(0n));
  expect(() => refuseTooManySignIns([...valid, signIn(0n)], 1)).toThrow("has 1000 valid certificates");
  expect(() => refuseTooManySignIns([...valid, signIn(1n)], 1)).not.toThrow();
  expect(() => refuseTooManySignIns([...valid, signIn(0n)], Number(hour))).not.toThrow();
});
