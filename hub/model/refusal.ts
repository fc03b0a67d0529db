import { type ErrorCode, SpokeworkError } from "../../shared/base/errors.js";

const codes = {
  no_certificate: "Unauthenticated",
  untrusted_certificate: "Unauthenticated",
  expired_certificate: "Unauthenticated",
  earlier_ca: "Unauthenticated",
  revoked: "Unauthenticated",
  unconfirmed: "Unauthenticated",
  token: "Unauthenticated",
  proof: "Unauthenticated",
  identity_token: "Unauthenticated",
  no_role: "PermissionDenied",
  role: "PermissionDenied",
  scope: "PermissionDenied",
  rate_limit: "ResourceExhausted",
  connection_limit: "ResourceExhausted",
  invalid_request: "InvalidArgument",
  unreadable_request: "ResourceExhausted",
} as const satisfies Record<string, ErrorCode>;

export type RefusalReason = keyof typeof codes;

export const refusalReasons = Object.keys(codes) as RefusalReason[];

/** A call that is refused before it can act. The reason decides the gRPC code, and is the metric's label. */
export class Refusal extends SpokeworkError {
  readonly reason: RefusalReason;

  constructor(reason: RefusalReason, message: string) {
    super(codes[reason], message);
    this.reason = reason;
  }
}
