import { createPrivateKey, X509Certificate } from "node:crypto";
import { create, toJsonString } from "@bufbuild/protobuf";
import {
  JoinService,
  type JoinToken,
  type StoredIdentity,
  StoredIdentitySchema,
} from "../../proto/gen/spokework/v1/identity_pb.js";
import { backoffMs, sleep } from "../../shared/base/backoff.js";
import { badInput, hasCode, messageOf } from "../../shared/base/errors.js";
import { connect, type Endpoint, type Stub } from "../../shared/grpc/connect.js";
import { generateKey, prove, publicKeyOf } from "../../shared/identity/key-pair.js";
import { parseToken, secretDigest } from "../../shared/identity/token.js";
import type { Logger } from "../../shared/process/log.js";
import { caOf, hubAddress, identityFormat, needsJoin, readIdentity, requireSameCluster } from "./identity.js";

/** Keeps the identity across restarts. */
export interface IdentityStore {
  load(): Promise<Uint8Array | undefined>;
  save(bytes: Uint8Array): Promise<void>;
}

export interface AgentCredentials {
  cluster: string;
  /** The hub's address, with the newest certificate. */
  endpoint(): Endpoint;
  /** The listener should connect again: the delivery key changes with the certificate. */
  onRenewed(listener: () => void): void;
  /** For when the hub refuses the certificate: renews or joins again now, if either is possible. */
  check(): void;
  stop(): void;
}

export interface CredentialOptions {
  store: IdentityStore;
  /** host:port, in place of the address in the token. */
  hub?: string;
  token?: string;
  log: Logger;
  signal: AbortSignal;
}

const minPauseMs = 250;
const maxBackoffMs = 5000;

async function loadIdentity({ store, log }: CredentialOptions, token?: JoinToken): Promise<StoredIdentity> {
  const bytes = await store.load();
  try {
    if (bytes) return readIdentity(bytes);
  } catch (error) {
    if (!token || !hasCode(error, "DataLoss")) throw error;
    log.warn("the stored identity is damaged; joining with the token");
  }
  if (!token) throw badInput("this cluster has not joined: give --token, from `spokework token create`");
  return create(StoredIdentitySchema, { version: identityFormat, cluster: token.cluster });
}

/** Joins the hub if needed, and keeps the certificate fresh. With a stored identity it does not wait for the hub. */
export async function obtainCredentials(options: CredentialOptions): Promise<AgentCredentials> {
  const { store, log } = options;
  const token = options.token === undefined ? undefined : parseToken(options.token);
  let identity = await loadIdentity(options, token);
  requireSameCluster(identity, token);
  const tokenCa = token ? caOf(token) : "";
  const stopped = new AbortController();
  const signal = AbortSignal.any([options.signal, stopped.signal]);
  const listeners: (() => void)[] = [];
  let checkNow = new AbortController();
  let unsaved = false;

  const address = (): string => options.hub ?? hubAddress(identity, token);

  async function save(next: StoredIdentity): Promise<void> {
    await store.save(Buffer.from(toJsonString(StoredIdentitySchema, next)));
    unsaved = false;
  }

  /** A new certificate is used even before it is stored: after a crash, the hub would issue it again. */
  function adopt(change: Partial<StoredIdentity>): void {
    identity = { ...identity, ...change };
    unsaved = true;
    for (const listener of listeners) listener();
  }

  async function call<T>(hub: Endpoint, use: (stub: Stub<typeof JoinService>) => Promise<T>): Promise<T> {
    const connection = connect(hub);
    try {
      return await use(connection.stub(JoinService));
    } finally {
      connection.close();
    }
  }

  async function join({ cluster, hub, secret }: JoinToken): Promise<void> {
    // The key is stored first: after a crash, only the same key can redeem the token again.
    if (!identity.joiningKey) {
      const next = { ...identity, joiningKey: generateKey() };
      await save(next);
      identity = next;
    }
    const key = identity.joiningKey;
    const request = { cluster, secret, publicKey: publicKeyOf(key), proof: prove(key, secret) };
    const { certificate, ca } = await call({ address: options.hub ?? hub, ca: tokenCa }, (stub) =>
      stub.join(request, { signal, timeoutMs: 10_000 }),
    );
    adopt({
      cluster,
      hub,
      ca: ca || tokenCa,
      key,
      certificate,
      joiningKey: "",
      nextKey: "",
      tokenDigest: secretDigest(secret),
    });
    log.info({ cluster }, "joined the hub");
  }

  /** The key is stored before the hub hears of it: once it is in use, the hub refuses the one before. */
  async function storeNextKey(): Promise<boolean> {
    const next = { ...identity, nextKey: generateKey() };
    try {
      await save(next);
      identity = next;
      return true;
    } catch (error) {
      // Renew anyway: with an expired certificate, the generation that makes the state writable could not arrive.
      log.warn({ error: messageOf(error) }, "cannot store a new key; renewing with the present one");
      return false;
    }
  }

  function trust(ca: string): void {
    // A token with the CA that is being replaced would look like another hub's, and lead back to that CA.
    const spent = token && tokenCa !== ca && { tokenDigest: secretDigest(token.secret) };
    adopt({ ca, hub: address(), ...spent });
    log.info("trusting the hub's new CA");
  }

  async function renew(replaceKey = true): Promise<number> {
    const { certificate: old, key, nextKey, ca: trusted } = identity;
    const proofBy = (signer: string): Buffer => prove(signer, Buffer.from(old));
    const request = {
      certificate: old,
      proof: proofBy(key),
      replaceKey,
      ...(nextKey && { nextPublicKey: publicKeyOf(nextKey), nextProof: proofBy(nextKey) }),
    };
    const { certificate, askAgainMs, keyDue, ca } = await call({ address: address(), ca: trusted }, (stub) =>
      stub.renew(request, { signal, timeoutMs: 10_000 }),
    );
    if (keyDue) return renew(await storeNextKey());
    if (ca && ca !== trusted) trust(ca);
    if (certificate) {
      // A replica of 0.1.0 renews for the present key.
      const replaced = nextKey && new X509Certificate(certificate).checkPrivateKey(createPrivateKey(nextKey));
      adopt({ certificate, hub: address(), key: replaced ? nextKey : key, nextKey: "" });
      log.info("renewed the certificate");
    }
    return askAgainMs;
  }

  /** Renews the certificate, or joins again. Returns how long to wait until the next refresh. */
  async function refresh(): Promise<number> {
    let waitMs = 0;
    try {
      waitMs = await renew();
    } catch (error) {
      if (!token || !needsJoin(identity, token, error)) throw error;
      await join(token);
    }
    if (unsaved) await save(identity);
    return waitMs;
  }

  async function keepFresh(): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      checkNow = new AbortController();
      let waitMs: number;
      try {
        waitMs = await refresh();
        failures = 0;
      } catch (error) {
        if (signal.aborted) return;
        const refused = hasCode(error, "Unauthenticated");
        log[refused ? "error" : "warn"]({ error: messageOf(error) }, "cannot renew the certificate");
        // check() does not cut this wait short, as asking sooner cannot help.
        await sleep(refused ? 30_000 : backoffMs(++failures, maxBackoffMs), signal);
        continue;
      }
      await sleep(minPauseMs, signal);
      if (!signal.aborted) await sleep(Math.max(0, waitMs - minPauseMs), checkNow.signal);
    }
  }

  for (let failures = 0; !identity.certificate; failures++) {
    if (!token) throw badInput("this cluster's join did not finish: give --token again");
    try {
      await join(token);
      await save(identity);
    } catch (error) {
      if (signal.aborted || hasCode(error, "Unauthenticated")) throw error;
      log.warn({ error: messageOf(error) }, "cannot join yet");
      await sleep(backoffMs(failures, maxBackoffMs), signal);
    }
  }
  signal.addEventListener("abort", () => checkNow.abort());
  void keepFresh();

  return {
    cluster: identity.cluster,
    endpoint: () => ({ address: address(), ca: identity.ca, cert: identity.certificate, key: identity.key }),
    onRenewed: (listener) => void listeners.push(listener),
    check: () => checkNow.abort(),
    stop: () => stopped.abort(),
  };
}
