import { X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { badInput, messageOf, SpokeworkError } from "../../shared/base/errors.js";
import type { Endpoint } from "../../shared/grpc/connect.js";
import { dialable, parseAddress } from "../../shared/net/address.js";
import { dialTls } from "../../shared/net/dial.js";

export interface TrustFlags {
  ca?: string;
  caFingerprint?: string;
}

const dialMs = 10_000;

export function fingerprintOf(certificate: X509Certificate): string {
  return `sha256:${certificate.fingerprint256.replaceAll(":", "").toLowerCase()}`;
}

/** Also takes the form that openssl prints, in capitals and with colons. */
function parseFingerprint(text: string): string {
  const digits = text.toLowerCase().replace(/^sha256:|:/g, "");
  if (/^[\da-f]{64}$/.test(digits)) return `sha256:${digits}`;
  throw badInput("--ca-fingerprint: write sha256: and 64 hexadecimal digits");
}

/** The certificates that a server shows. None is trusted yet, so nothing is sent to it. */
async function shownCertificates(address: string): Promise<X509Certificate[]> {
  const signal = AbortSignal.timeout(dialMs);
  const options = { rejectUnauthorized: false, ALPNProtocols: ["h2"] };
  const socket = await dialTls(parseAddress(address), options, signal).catch((error: unknown) => {
    const cause = signal.aborted ? `no answer within ${dialMs / 1000}s` : messageOf(error);
    throw new SpokeworkError("Unavailable", `cannot reach the hub at ${address}: ${cause}`);
  });
  // Despite its name, `issuerCertificate` is here the next one that was sent, whoever signed what.
  const chain: X509Certificate[] = [];
  for (let next = socket.getPeerX509Certificate(); next; next = next.issuerCertificate) chain.push(next);
  socket.destroy();
  return chain;
}

async function caWithFingerprint(address: string, fingerprint: string): Promise<string> {
  const found = (await shownCertificates(address)).find((each) => fingerprintOf(each) === fingerprint);
  if (found) return found.toString();
  throw new SpokeworkError(
    "Unauthenticated",
    `the server at ${address} has no CA with that fingerprint: it is not your hub, or the CA was rotated`,
  );
}

async function readCa(path: string): Promise<string> {
  const pem = await readFile(path, "utf8").catch((error: unknown) => {
    throw badInput(`--ca: ${messageOf(error)}`);
  });
  try {
    new X509Certificate(pem);
    return pem;
  } catch {
    throw badInput(`--ca: ${path} is not a certificate in PEM`);
  }
}

/**
 * The hub to sign in at, and the CA that it must prove itself with. There is no trust on first use: a false hub
 * would get the identity token, and could trade it at the real one.
 */
export async function trustedHub(
  given: string | undefined,
  { ca, caFingerprint }: TrustFlags,
  known: Endpoint | undefined,
): Promise<Endpoint> {
  const ask = "an admin prints the whole command with `spokework login --print-command`";
  const address = given === undefined ? known?.address : dialable(given);
  if (address === undefined) throw badInput(`name the hub and its CA at the first sign-in: ${ask}`);
  if (ca !== undefined) return { address, ca: await readCa(ca) };
  if (caFingerprint !== undefined)
    return { address, ca: await caWithFingerprint(address, parseFingerprint(caFingerprint)) };
  if (known?.address === address) return { address, ca: known.ca };
  throw badInput(`give --ca-fingerprint or --ca to identify the hub at ${address}: ${ask}`);
}
