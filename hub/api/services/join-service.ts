import { type KeyObject, X509Certificate } from "node:crypto";
import {
  type Claims,
  type CredentialRecord,
  JoinService,
} from "../../../proto/gen/spokework/v1/identity_pb.js";
import { badInput, ignoring } from "../../../shared/base/errors.js";
import { isProof, readPublicKey } from "../../../shared/identity/key-pair.js";
import { secretDigest } from "../../../shared/identity/token.js";
import { keyId } from "../../../shared/work/signature.js";
import type { AuditChange } from "../../audit/audit-log.js";
import { backdatedMs, issueClientCertificate } from "../../identity/authority.js";
import { agentKey, knowsToken, recordKey, redeemed, unknownToken } from "../../identity/credential-record.js";
import {
  claimsOfKey,
  recordedKey,
  unknownKey,
  withRenewal,
  withTrustedKey,
} from "../../identity/earlier-certificates.js";
import { issuerOf } from "../../identity/keyring.js";
import { type Service, service } from "../../model/call-context.js";
import { readClaims } from "../../model/claims.js";
import { Refusal } from "../../model/refusal.js";
import { expiredCertificate } from "../server/caller.js";
import type { ServiceDeps } from "./deps.js";
import { rateLimit } from "./rate-limit.js";

/**
 * The longest wait before an agent asks to renew again. It also asks when it is refused, so this only matters
 * after a clock change.
 */
const longestWaitMs = 3_600_000;

const tooMany = new Refusal("rate_limit", "too many attempts to join or renew: try again shortly");
const badProof = new Refusal("proof", "the proof was not made with the key");

/** A certificate of this hub's, whose sender has proved that it has the key. */
interface Held {
  certificate: X509Certificate;
  claims: Claims;
  /** It is not from the present CA. */
  isEarlier: boolean;
  /** Its CA is the present one, or the one that an unfinished rotation is replacing. */
  isTrusted: boolean;
}

const derOf = (key: KeyObject): Buffer => key.export({ type: "spki", format: "der" });

function parseCertificate(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

export function joinService({ state, identity, keys, options, audit }: ServiceDeps): Service {
  const { store } = state;
  const { credentials, faultOf } = identity;
  const ca = keys.rotation > 0 ? keys.ca : "";
  // Unknown callers share one rate limit, and a caller with a valid token or certificate has its cluster's
  // own. So a flood of bad attempts locks nobody out.
  const unknownCallers = rateLimit(10, 50);
  const knownCallers = rateLimit(10, 50);

  const issue = (claims: Claims, publicKey: Uint8Array): Promise<string> =>
    issueClientCertificate(keys, claims, publicKey, options.certificateLifetime);

  function verifyHolder(pem: string, proof: Uint8Array, kind: "agent" | "operator"): Held {
    const certificate = parseCertificate(pem);
    const issuer = certificate && issuerOf(keys, certificate);
    const claims = issuer && readClaims(certificate.subjectAltName);
    if (!claims || (claims.role === "agent") !== (kind === "agent")) {
      if (!unknownCallers("")) throw tooMany;
      throw new Refusal("untrusted_certificate", `the certificate is not one of this hub's ${kind}s`);
    }
    if (!isProof(proof, certificate.publicKey, Buffer.from(pem)))
      throw unknownCallers("") ? badProof : tooMany;
    // By key, so that whoever holds a replaced or a forged one cannot use up the true holder's allowance.
    if (!knownCallers(keyId(certificate.publicKey))) throw tooMany;
    const isEarlier = issuer.rotation < keys.rotation;
    return { certificate, claims, isEarlier, isTrusted: issuer.caKey !== "" };
  }

  /** What the store says of the holder of a certificate from an earlier CA, by its next key or its present one. */
  async function recordedClaims({ certificate, claims, isTrusted }: Held, nextId?: string): Promise<Claims> {
    const [key, id] = [recordKey(claims), keyId(certificate.publicKey)];
    const expiresAt = Date.parse(certificate.validTo);
    const before = recordedKey(credentials.get(key));
    if (isTrusted) await credentials.update(key, (old) => withTrustedKey(old, claims, expiresAt, id));
    const record = credentials.get(key);
    const recorded = (nextId && claimsOfKey(record, nextId)) || claimsOfKey(record, id);
    if (!recorded) throw faultOf(claims) ?? unknownKey(claims);
    if (recorded.role === "agent" && (recorded.keyId || id) !== before) {
      const { name, id: credential } = recorded;
      await audit.record({ author: name, credential, action: "RenewWithOtherKey", cluster: name });
    }
    return recorded;
  }

  return service(JoinService, {
    async join({ cluster, secret, publicKey, proof }, { peer }) {
      const key = agentKey(cluster);
      const digest = secretDigest(secret);
      const known = knowsToken(credentials.get(key), digest);
      if (!(known ? knownCallers(cluster) : unknownCallers(""))) throw tooMany;
      // Another replica may have made, spent or withdrawn the token a moment ago.
      await store.catchUp();
      if (!knowsToken(credentials.get(key), digest)) throw unknownToken;
      const offered = readPublicKey(publicKey);
      if (!isProof(proof, offered, secret)) throw badProof;

      const redemption = { digest, keyId: keyId(offered), epoch: store.epoch, now: Date.now() };
      const before = credentials.get(key)?.claims?.id;
      const entryOf = ({ claims, author }: CredentialRecord): AuditChange => ({
        author,
        action: "Join",
        cluster,
        detail: `id=${claims?.id}`,
        peer,
      });
      const record = await audit.track(
        (begin) =>
          credentials.update(key, (old) => {
            const next = redeemed(old, redemption);
            if (next) begin(entryOf(next));
            return next;
          }),
        (after) => (after && after.claims?.id !== before ? entryOf(after) : undefined),
      );
      const claims = record?.claims;
      if (!claims) throw unknownToken;
      return { certificate: await issue(claims, publicKey), ca };
    },

    async renew({ certificate: pem, proof, replaceKey, nextPublicKey, nextProof }) {
      const held = verifyHolder(pem, proof, "agent");
      const nextKey = nextPublicKey.length > 0 ? readPublicKey(nextPublicKey) : undefined;
      if (nextKey && !isProof(nextProof, nextKey, Buffer.from(pem))) throw badProof;
      const nextId = nextKey && keyId(nextKey);
      await store.catchUp();
      const claims = held.isEarlier ? await recordedClaims(held, nextId) : held.claims;
      const next =
        nextId && nextId !== claims.keyId
          ? { ...claims, keySerial: claims.keySerial + 1, keyId: nextId }
          : claims;
      const key = agentKey(claims.name);
      // The agent has used the next key's certificate, and died before it could store it.
      const repeated = nextId !== undefined && credentials.get(key)?.claims?.keyId === nextId;
      const fault = faultOf(repeated ? next : claims);
      if (fault) throw fault;

      const { validFrom, validTo, publicKey } = held.certificate;
      const [from, to, now] = [Date.parse(validFrom), Date.parse(validTo), Date.now()];
      // One that is not valid yet came from a replica with a wrong clock.
      const dueInMs = from <= now ? (from + backdatedMs + to) / 2 - now : 0;
      if (dueInMs > 0 && !repeated && !held.isEarlier)
        return { askAgainMs: Math.ceil(Math.min(dueInMs, longestWaitMs)), ca };
      // A new CA alone replaces no key, so snapshots of the cluster's etcd keep a usable identity.
      if (dueInMs <= 0 && replaceKey && !nextKey) return { keyDue: true };
      // A full store must not let certificates expire.
      if (nextKey)
        await credentials.update(key, (old) => withRenewal(old, next)).catch(ignoring("ResourceExhausted"));
      return {
        certificate: await issue(next, derOf(nextKey ?? publicKey)),
        askAgainMs: Math.ceil(Math.min(options.certificateLifetime / 2, longestWaitMs)),
        ca,
      };
    },

    async renewCredential({ certificate: pem, proof }, { peer }) {
      const held = verifyHolder(pem, proof, "operator");
      if (!held.isEarlier) return { ca: keys.ca };
      await store.catchUp();
      const claims = await recordedClaims(held);
      if (claims.login) throw badInput("a credential from `spokework login` is not renewed: sign in again");
      const lifetimeMs = Number(credentials.get(recordKey(claims))?.expiresAt ?? 0) - Date.now();
      const fault = faultOf(claims) ?? (lifetimeMs > 0 ? undefined : expiredCertificate);
      if (fault) throw fault;
      const { id, name } = claims;
      await audit.record({
        author: name,
        credential: id,
        action: "RenewCredential",
        name,
        detail: `id=${id}`,
        peer,
      });
      const publicKey = derOf(held.certificate.publicKey);
      return { certificate: await issueClientCertificate(keys, claims, publicKey, lifetimeMs), ca: keys.ca };
    },
  });
}
