import { randomBytes, X509Certificate } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import {
  type Credential,
  type CredentialRecord,
  CredentialRecordSchema,
  CredentialSchema,
  IdentityService,
  OpenTokenSchema,
} from "../../../proto/gen/spokework/v1/identity_pb.js";
import { parseDuration } from "../../../shared/base/duration.js";
import { badInput, SpokeworkError } from "../../../shared/base/errors.js";
import { readPublicKey } from "../../../shared/identity/key-pair.js";
import { formatToken, secretDigest } from "../../../shared/identity/token.js";
import { formatAddress, parseAddress } from "../../../shared/net/address.js";
import { formatSelector, validateSelector } from "../../../shared/work/selector.js";
import { keyId } from "../../../shared/work/signature.js";
import { registerCluster } from "../../clusters/register.js";
import { issueClientCertificate } from "../../identity/authority.js";
import { confirmed, isConfirmed, type StoreStart } from "../../identity/confirmation.js";
import { agentKey, agentRecord, recordKey, revoked, withToken } from "../../identity/credential-record.js";
import { waitOutLag } from "../../identity/identity.js";
import { operatorLifetime } from "../../identity/keys.js";
import { type Service, service } from "../../model/call-context.js";
import { newClaims, type OperatorRole } from "../../model/claims.js";
import type { HubOptions } from "../../model/options.js";
import type { ServiceDeps } from "./deps.js";

/** The selector is part of the certificate, which every handshake carries. */
const selectorCharacters = 2000;

function lifetimeMs(ttl: string, most: string): number {
  const ms = parseDuration(ttl);
  if (ms < 1000 || ms > parseDuration(most)) throw badInput(`ttl: ${ttl} is not between 1s and ${most}`);
  return Math.round(ms);
}

function requireId(id: string): void {
  if (/^[\da-f]{16}$/.test(id)) return;
  throw badInput("id: a credential's id is 16 hexadecimal digits, as `spokework credential list` shows");
}

function credentialView(record: CredentialRecord, store: StoreStart): Credential {
  const { claims, author, expiresAt, revokedAt, revokedBy } = record;
  const time = (ms: bigint) => (ms ? timestampFromMs(Number(ms)) : undefined);
  return create(CredentialSchema, {
    claims,
    author,
    expiresAt: time(expiresAt),
    revokedAt: time(revokedAt),
    revokedBy,
    unconfirmed: claims && !revokedAt && !isConfirmed(claims, record, store),
  });
}

function hubAddress({ advertise, listen }: HubOptions): string {
  const address = parseAddress(advertise ?? listen);
  if (address.port > 0 && !["", "0.0.0.0", "::"].includes(address.host)) return formatAddress(address);
  throw new SpokeworkError(
    "FailedPrecondition",
    "a token needs the hub's address: start the hub with --advertise",
  );
}

export function identityService({ state, identity, keys, options }: ServiceDeps): Service {
  const { store } = state;
  const { credentials } = identity;
  const view = (record: CredentialRecord): Credential => credentialView(record, store);
  return service(IdentityService, {
    async createToken({ cluster, ttl }, { caller }) {
      const hub = hubAddress(options);
      const now = Date.now();
      const expiresAt = now + lifetimeMs(ttl || "1h", "30d");
      const secret = randomBytes(32);
      const token = create(OpenTokenSchema, {
        digest: secretDigest(secret),
        expiresAt: BigInt(expiresAt),
        author: caller.name,
        epoch: store.epoch,
      });
      await registerCluster(state, cluster);
      const record = await credentials.update(agentKey(cluster), (old) =>
        withToken(agentRecord(cluster, old), token, now),
      );
      return {
        token: formatToken({ cluster, hub, secret, ca: new X509Certificate(keys.ca).raw }),
        expiresAt: timestampFromMs(expiresAt),
        agentImage: options.agentImage,
        replacesAgent: Boolean(record?.claims?.id) && !record?.revokedAt,
      };
    },

    async createCredential({ name, role, clusters, team, ttl, publicKey }, { caller }) {
      if (!/^\w[\w.@+-]{0,63}$/.test(name)) {
        throw badInput("name: use up to 64 letters, digits and . _ @ + -, starting with a letter or digit");
      }
      validateSelector(clusters, "clusters");
      const limit = formatSelector(clusters);
      if (clusters && !limit) throw badInput("clusters: the selector is empty; leave it out to mean all");
      if (limit.length > selectorCharacters) {
        throw badInput(`clusters: the selector is longer than ${selectorCharacters} characters`);
      }
      const key = readPublicKey(publicKey);
      if (team) {
        if (role === "admin")
          throw badInput("role: a member of a team is a viewer, a previewer or an editor");
        await store.catchUp();
        if (!state.teams.get(team)?.spec) throw new SpokeworkError("NotFound", `there is no team ${team}`);
      }
      const now = Date.now();
      const lifetime = lifetimeMs(ttl || operatorLifetime, "3650d");
      const claims = newClaims(name, role as OperatorRole, now, clusters, team);
      const certificate = await issueClientCertificate(keys, claims, publicKey, lifetime, now);
      const record = create(CredentialRecordSchema, {
        claims: { ...claims, rotation: keys.rotation },
        keyId: keyId(key),
        author: caller.name,
        expiresAt: BigInt(now + lifetime),
        confirmedEpoch: store.epoch,
      });
      await credentials.update(recordKey(claims), () => record);
      return { credential: view(record), certificate, ca: keys.ca };
    },

    async listCredentials() {
      await store.catchUp();
      const order = ({ claims }: CredentialRecord): string =>
        `${claims?.role === "agent"} ${claims?.name} ${claims?.id}`;
      const issued = credentials.values().filter(({ claims, revokedAt }) => claims?.id || revokedAt);
      return { credentials: issued.sort((a, b) => (order(a) < order(b) ? -1 : 1)).map(view) };
    },

    async revokeCredential({ target, evenIfUnknown }, { caller }) {
      if (!target.value) throw badInput("name a credential's id or a cluster");
      if (target.case === "id") requireId(target.value);
      await store.catchUp();
      const [known, blank] =
        target.case === "id"
          ? [
              credentials.values().find(({ claims }) => claims?.id === target.value),
              create(CredentialRecordSchema, { claims: { id: target.value } }),
            ]
          : [credentials.get(agentKey(target.value)), agentRecord(target.value)];
      if (!known && !evenIfUnknown) {
        const what =
          target.case === "id" ? `credential ${target.value}` : `agent or token of ${target.value}`;
        throw new SpokeworkError(
          "NotFound",
          `the hub knows no ${what}; if it was lost, add --even-if-unknown`,
        );
      }
      const { claims } = known ?? blank;
      const key = claims?.role === "agent" ? agentKey(claims.name) : `operator/${target.value}`;
      const record = await credentials.update(key, (old) => revoked(old ?? blank, caller.name, Date.now()));
      await waitOutLag();
      return { credential: view(record ?? blank) };
    },

    async confirmCredential({ id }) {
      requireId(id);
      await store.catchUp();
      if (credentials.values().some(({ claims }) => claims?.id === id && claims.role === "agent"))
        throw badInput(`id: ${id} is an agent's credential, which needs no confirmation`);
      const record = await credentials.update(`operator/${id}`, (old) => {
        if (old?.revokedAt)
          throw new SpokeworkError("FailedPrecondition", `credential ${id} is revoked: create a new one`);
        return old?.confirmedEpoch === store.epoch ? undefined : confirmed(id, old, store.epoch);
      });
      return { credential: record && view(record) };
    },
  });
}
