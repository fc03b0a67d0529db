import { X509Certificate } from "node:crypto";
import type { PeerCertificate } from "node:tls";
import { keyId } from "../../../shared/work/signature.js";
import type { Caller } from "../../model/call-context.js";
import { type OperatorRole, type Role, readClaims } from "../../model/claims.js";
import { Refusal } from "../../model/refusal.js";

export const anonymous: Caller = {
  kind: "anonymous",
  name: "",
  role: undefined,
  cluster: "",
  fingerprint: "",
  claims: undefined,
  expiresAt: Number.POSITIVE_INFINITY,
};

const callers = new WeakMap<PeerCertificate, Caller>();

/**
 * The caller that a certificate identifies, once TLS has verified it. The gate checks revocation and expiry.
 */
export function callerOf(certificate: PeerCertificate | undefined): Caller {
  if (!certificate) return anonymous;
  const caller = callers.get(certificate) ?? readCaller(certificate);
  callers.set(certificate, caller);
  return caller;
}

function readCaller(certificate: PeerCertificate): Caller {
  const claims = readClaims(certificate.subjectaltname);
  if (!claims) return anonymous;
  let id: string | undefined;
  const isAgent = claims.role === "agent";
  return {
    kind: isAgent ? "agent" : "operator",
    name: claims.name,
    role: claims.role as Role,
    cluster: isAgent ? claims.name : "",
    fingerprint: certificate.fingerprint256.replaceAll(":", "").toLowerCase(),
    // On demand: parsing the certificate again is a tenth of what an agent's reconnect costs the hub.
    get keyId() {
      id ??= keyId(new X509Certificate(certificate.raw).publicKey);
      return id;
    },
    claims,
    expiresAt: Date.parse(certificate.valid_to),
  };
}

export const noCertificate = new Refusal("no_certificate", "this call needs a client certificate");

export const expiredCertificate = new Refusal(
  "expired_certificate",
  "the client certificate has expired: run `spokework login` again, or ask an admin for `spokework credential create`",
);

const including: Record<Role, readonly (Role | undefined)[]> = {
  agent: ["agent"],
  viewer: ["viewer", "previewer", "editor", "admin"] satisfies OperatorRole[],
  previewer: ["previewer", "editor", "admin"] satisfies OperatorRole[],
  editor: ["editor", "admin"] satisfies OperatorRole[],
  admin: ["admin"],
};

export function requireRole(caller: Caller, role: Role, what: string): void {
  if (caller.kind === "anonymous") throw noCertificate;
  if (!including[role].includes(caller.role)) {
    throw new Refusal(
      "role",
      `${what} needs the ${role} role, and ${caller.name} has the ${caller.role} role`,
    );
  }
}
