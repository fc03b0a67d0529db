import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { checkServerIdentity, type PeerCertificate, rootCertificates } from "node:tls";

/** The common name of the certificate that `hub init` makes for the bundled NATS. */
export const bundledNatsName = "Spokework NATS";

/** Node's roots and those of NODE_EXTRA_CA_CERTS, both of which Node drops once it is given a CA. */
export async function systemRoots(): Promise<string[]> {
  const file = process.env.NODE_EXTRA_CA_CERTS;
  // Node has warned at its start of a file that it cannot read.
  const extra = file ? await readFile(file, "utf8").catch(() => "") : "";
  return [...rootCertificates, extra];
}

/**
 * The certificate must name the host that was dialled. The one that `ca` issued for the bundled NATS is good
 * at any IP address, because that CA vouches for no other NATS.
 */
export function checkNatsIdentity(host: string, certificate: PeerCertificate, ca: string): Error | undefined {
  const mismatch = checkServerIdentity(host, certificate);
  if (!mismatch || !isIP(host) || certificate.subject?.CN !== bundledNatsName) return mismatch;
  const presented = new X509Certificate(certificate.raw);
  // There are two while the hub's CA is being rotated.
  const authorities = ca.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return authorities.some((pem) => presented.verify(new X509Certificate(pem).publicKey))
    ? undefined
    : mismatch;
}
