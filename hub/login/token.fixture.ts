import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type Issuer, IssuerSchema } from "../../proto/gen/spokework/v1/login_pb.js";
import type { JsonObject } from "../../shared/base/json.js";
import { checkedIssuers } from "./issuers.js";
import type { VerifiedToken } from "./token-claims.js";

export function issuerWith(fields: MessageInitShape<typeof IssuerSchema> = {}): Issuer {
  const defaults = { name: "company", url: "https://login.example.com", clientId: "spokework" };
  return checkedIssuers([create(IssuerSchema, { ...defaults, ...fields } as typeof fields)])[0]!;
}

export function tokenWith(claims: JsonObject, issuer: Issuer = issuerWith()): VerifiedToken {
  return { issuer, claims, subject: "u1", issuedAt: 1000 };
}
