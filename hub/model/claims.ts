import { randomBytes } from "node:crypto";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { type Claims, ClaimsSchema } from "../../proto/gen/spokework/v1/identity_pb.js";
import type { LabelSelector } from "../../proto/gen/spokework/v1/spec_pb.js";

export type OperatorRole = "viewer" | "previewer" | "editor" | "admin";
export type Role = OperatorRole | "agent";

export function newClaims(
  name: string,
  role: Role,
  now: number,
  clusters?: LabelSelector,
  team?: string,
): Claims {
  const id = randomBytes(8).toString("hex");
  return create(ClaimsSchema, { id, name, role, clusters, team, issuedAt: BigInt(now) });
}

/** Claims travel as a certificate's one alternative name: a common name holds only 64 characters. */
export function claimsUri(claims: Claims): string {
  // A hub from before teams must refuse a member's certificate: it would take it for an unlimited one.
  const version = claims.team ? "v2" : "v1";
  return `spokework:${version}:${Buffer.from(toBinary(ClaimsSchema, claims)).toString("base64url")}`;
}

/** The claims of a certificate that our CA signed. A server's has none. */
export function readClaims(subjectAltName: string | undefined): Claims | undefined {
  const encoded = /^URI:spokework:v[12]:([\w-]+)$/.exec(subjectAltName ?? "")?.[1];
  return encoded === undefined ? undefined : fromBinary(ClaimsSchema, Buffer.from(encoded, "base64url"));
}
