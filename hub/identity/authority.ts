import "reflect-metadata";
import { createPrivateKey, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import type { Claims } from "../../proto/gen/spokework/v1/identity_pb.js";
import { generateKey, publicKeyOf } from "../../shared/identity/key-pair.js";
import { claimsUri } from "../model/claims.js";

/** The hub's CA, in PEM. */
export interface Authority {
  ca: string;
  caKey: string;
  /** How many rotations have led to it. */
  rotation: number;
  /** Its key as the CA before it has signed it, then that CA's, and so on. They prove it to whoever trusts any of those. */
  crossCertificates: string;
}

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

// An agent checks the CA and the servers by its own clock, which may be years off on a box without NTP.
const always = { notBefore: new Date("1970-01-01T00:00:00Z"), notAfter: new Date("2200-01-01T00:00:00Z") };

/** How much earlier than its issue a client's certificate is valid, for replicas whose clocks differ. */
export const backdatedMs = 3_600_000;

type Template = Pick<x509.X509CertificateCreateParams, "notBefore" | "notAfter" | "subject" | "issuer"> & {
  extensions: x509.Extension[];
};

async function sign(caKey: string, publicKey: Uint8Array, template: Template): Promise<string> {
  const pkcs8 = createPrivateKey(caKey).export({ type: "pkcs8", format: "der" });
  const subjectKey = new x509.PublicKey(new Uint8Array(publicKey));
  const certificate = await x509.X509CertificateGenerator.create({
    ...template,
    publicKey: subjectKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", pkcs8, algorithm, false, ["sign"]),
    signingAlgorithm: algorithm,
    extensions: [...template.extensions, await x509.SubjectKeyIdentifierExtension.create(subjectKey)],
  });
  return `${certificate.toString("pem")}\n`;
}

function caTemplate(name: x509.Name | string, ...more: x509.Extension[]): Template {
  const extensions = [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ...more,
  ];
  return { ...always, subject: name, issuer: name, extensions };
}

export async function createAuthority(): Promise<Authority> {
  const caKey = generateKey();
  const name = `CN=Spokework CA ${randomBytes(4).toString("hex")}`;
  const ca = await sign(caKey, publicKeyOf(caKey), caTemplate(name));
  return { ca, caKey, rotation: 0, crossCertificates: "" };
}

/** The next CA. It keeps the name: our CAs allow no intermediate, except one of their own name (RFC 5280, 4.2.1.9). */
export async function createSuccessor(previous: Authority): Promise<Authority> {
  const { subjectName, publicKey: previousKey } = new x509.X509Certificate(previous.ca);
  const caKey = generateKey();
  const signer = await x509.AuthorityKeyIdentifierExtension.create(previousKey);
  const cross = await sign(previous.caKey, publicKeyOf(caKey), caTemplate(subjectName, signer));
  return {
    ca: await sign(caKey, publicKeyOf(caKey), caTemplate(subjectName)),
    caKey,
    rotation: previous.rotation + 1,
    crossCertificates: cross + previous.crossCertificates,
  };
}

type Issuer = [name: x509.Name, keyIdentifier: x509.Extension];

/** Parsing the CA's certificate would be a large part of the cost of each join. */
const issuers = new WeakMap<Authority, Issuer>();

async function readIssuer({ ca }: Authority): Promise<Issuer> {
  const { subjectName, publicKey } = new x509.X509Certificate(ca);
  return [subjectName, await x509.AuthorityKeyIdentifierExtension.create(publicKey)];
}

async function leaf(
  authority: Authority,
  commonName: string,
  usages: x509.ExtendedKeyUsage[],
  names: x509.JsonGeneralName[],
): Promise<Template> {
  const [issuer, keyIdentifier] = issuers.get(authority) ?? (await readIssuer(authority));
  issuers.set(authority, [issuer, keyIdentifier]);
  return {
    issuer,
    subject: [{ CN: [commonName.slice(0, 64).toWellFormed()] }],
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(usages),
      new x509.SubjectAlternativeNameExtension(names),
      keyIdentifier,
    ],
  };
}

export async function issueClientCertificate(
  authority: Authority,
  claims: Claims,
  publicKey: Uint8Array,
  lifetimeMs: number,
  now: number = Date.now(),
): Promise<string> {
  const names = [{ type: "url" as const, value: claimsUri({ ...claims, rotation: authority.rotation }) }];
  return sign(authority.caKey, publicKey, {
    ...(await leaf(authority, claims.name, [x509.ExtendedKeyUsage.clientAuth], names)),
    notBefore: new Date(now - backdatedMs),
    notAfter: new Date(now + lifetimeMs),
  });
}

/** Returns the whole chain that the server should send. */
export async function issueServerCertificate(
  authority: Authority,
  commonName: string,
  hosts: readonly string[],
  key: string,
): Promise<string> {
  const names = [...new Set([...hosts, "localhost", "127.0.0.1", "0:0:0:0:0:0:0:1"])].map((value) => ({
    type: isIP(value) ? ("ip" as const) : ("dns" as const),
    value,
  }));
  // NATS nodes dial each other with theirs. It has no claims, so no hub takes it for a caller.
  const usages = [x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth];
  const template = await leaf(authority, commonName, usages, names);
  const certificate = await sign(authority.caKey, publicKeyOf(key), { ...template, ...always });
  // The CA itself comes last, or a client that trusts an earlier one would end the chain there.
  return authority.rotation > 0 ? certificate + authority.crossCertificates + authority.ca : certificate;
}
