import { createPrivateKey, randomBytes, X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { join } from "node:path";
import type { Claims } from "../../proto/gen/spokework/v1/identity_pb.js";
import { parseDuration } from "../../shared/base/duration.js";
import { badInput, messageOf } from "../../shared/base/errors.js";
import type { Endpoint } from "../../shared/grpc/connect.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { bundledNatsName } from "../../shared/nats/trust.js";
import { writePrivateFile } from "../../shared/process/private-file.js";
import { newClaims } from "../model/claims.js";
import { backdatedMs, createAuthority, issueClientCertificate, issueServerCertificate } from "./authority.js";
import { issuerOf, type Keyring, parseKeyring } from "./keyring.js";

/** What a hub mounts. None of it is ever in the store or in a backup. */
export interface HubKeys extends Keyring {
  natsHubPassword: string;
  natsAgentPassword: string;
}

export const operatorLifetime = "365d";

/** The Services of the NATS in the hub's chart. */
const chartNatsHosts = ["spokework-nats", "*.spokework-nats-peers"];

const hubFiles = ["ca.key", "ca.crt", "secret", "nats-hub-password", "nats-agent-password"] as const;

/** From the first rotation on, it holds the CAs and the secrets in place of `ca.key` and `secret`. */
export const keyringFile = "keyring.json";

/** It starts with a letter, because NATS reads a variable that starts with a digit as a number. */
export const randomText = (): string => `s${randomBytes(32).toString("hex")}`;

/** Makes a hub's keys unless they exist, and a certificate for a bundled NATS that covers these hosts. */
export async function initKeys(dir: string, hosts: readonly string[] = []): Promise<HubKeys> {
  // With only some of the files, loadKeys names the missing one: a new secret could not read the old store.
  if (!hubFiles.some((name) => existsSync(join(dir, name)))) {
    const { ca, caKey } = await createAuthority();
    const contents = [caKey, ca, randomText(), randomText(), randomText()];
    for (const [i, name] of hubFiles.entries()) await writePrivateFile(join(dir, name), contents[i] ?? "");
  }
  const keys = await loadKeys(dir);
  await coverNatsHosts(dir, keys, [...chartNatsHosts, ...hosts]);
  return keys;
}

/** Makes the certificate of the bundled NATS again if it lacks a host, or is from an earlier CA. */
export async function coverNatsHosts(dir: string, keys: HubKeys, hosts: readonly string[]): Promise<void> {
  const [keyPath, certificatePath] = [join(dir, "nats.key"), join(dir, "nats.crt")];
  let covered: string[] = [];
  if (!existsSync(keyPath)) await writePrivateFile(keyPath, generateKey());
  else if (existsSync(certificatePath)) {
    const old = await readKeyFile(dir, "nats.crt", (pem) => new X509Certificate(pem));
    covered = old.subjectAltName?.split(", ").map((name) => name.slice(name.indexOf(":") + 1)) ?? [];
    const isEarlier = (issuerOf(keys, old) ?? keys).rotation < keys.rotation;
    if (isEarlier) await writePrivateFile(keyPath, generateKey(), { replace: true });
    else if (hosts.every((host) => (isIP(host) ? old.checkIP(host) : covered.includes(host)))) return;
  }
  const key = await readFile(keyPath, "utf8");
  const certificate = await issueServerCertificate(keys, bundledNatsName, [...covered, ...hosts], key);
  await writePrivateFile(certificatePath, certificate, { replace: true });
}

async function readKeyFile<T>(dir: string, name: string, parse: (text: string) => T): Promise<T> {
  const path = join(dir, name);
  try {
    return parse(await readFile(path, "utf8"));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw badInput(`${path}: ${messageOf(error)}`);
    throw badInput(
      `${path} is missing: put it back, or make new keys in an empty folder with \`spokework hub init\``,
    );
  }
}

function atLeast(length: number): (text: string) => string {
  return (text) => {
    if (text.trim().length < length) throw badInput(`it holds fewer than ${length} characters`);
    return text.trim();
  };
}

async function loadFirstKeys(dir: string): Promise<Keyring> {
  const certificate = await readKeyFile(dir, "ca.crt", (pem) => new X509Certificate(pem));
  const key = await readKeyFile(dir, "ca.key", createPrivateKey);
  if (!certificate.checkPrivateKey(key)) throw badInput(`${join(dir, "ca.key")} is not the key of ca.crt`);
  if (key.asymmetricKeyDetails?.namedCurve !== "prime256v1") {
    throw badInput(`${join(dir, "ca.key")} is not a P-256 key`);
  }
  return {
    ca: certificate.toString(),
    caKey: key.export({ type: "pkcs8", format: "pem" }).toString(),
    secret: Buffer.from(await readKeyFile(dir, "secret", atLeast(32))),
    rotation: 0,
    crossCertificates: "",
    earlier: [],
  };
}

export async function loadKeys(dir: string): Promise<HubKeys> {
  const hasRotated = existsSync(join(dir, keyringFile));
  return {
    ...(await (hasRotated ? readKeyFile(dir, keyringFile, parseKeyring) : loadFirstKeys(dir))),
    natsHubPassword: await readKeyFile(dir, "nats-hub-password", atLeast(8)),
    natsAgentPassword: await readKeyFile(dir, "nats-agent-password", atLeast(8)),
  };
}

/** An admin's credential, made from the CA alone: the first one, or the way back in when all are lost. */
export function adminEndpoint(keys: HubKeys, address: string): Promise<Required<Endpoint>> {
  return endpointOf(keys, address, newClaims("admin", "admin", Date.now()), parseDuration(operatorLifetime));
}

/**
 * An admin's credential for one command. It is dated ahead, so that it is newer than a store made with a fast
 * clock.
 */
export function briefAdminEndpoint(keys: HubKeys, address: string): Promise<Required<Endpoint>> {
  return endpointOf(keys, address, newClaims("keys", "admin", Date.now() + backdatedMs), backdatedMs);
}

async function endpointOf(
  keys: HubKeys,
  address: string,
  claims: Claims,
  lifetimeMs: number,
): Promise<Required<Endpoint>> {
  const key = generateKey();
  const cert = await issueClientCertificate(
    keys,
    { ...claims, fromKeys: true },
    publicKeyOf(key),
    lifetimeMs,
  );
  return { address, ca: keys.ca, cert, key };
}
