import { createPrivateKey, X509Certificate } from "node:crypto";
import { badInput } from "../../shared/base/errors.js";
import { listAt, parseJson, textAt, valueAt } from "../../shared/base/json.js";
import type { StoreKeys } from "../store/store.js";
import type { Authority } from "./authority.js";

/** One CA and one secret. A rotation replaces both, and finishing it empties the old set's `caKey`. */
export interface KeySet extends Authority {
  /** Every encryption key is derived from it. */
  secret: Buffer;
}

/** The newest keys, and all that came before them. */
export interface Keyring extends KeySet {
  /** Oldest first, so a set's index is its `rotation`. Empty for a hub that has never rotated. */
  earlier: KeySet[];
}

const format = 1;

const setsOf = (keyring: Keyring): KeySet[] => [...keyring.earlier, keyring];

/** The keys that a rotation is replacing; undefined unless one is under way. */
export function previousKeys({ earlier }: Keyring): KeySet | undefined {
  const previous = earlier.at(-1);
  return previous?.caKey ? previous : undefined;
}

/** The CAs whose certificates are accepted, in PEM. */
export function trustedAuthorities(keyring: Keyring): string {
  return keyring.ca + (previousKeys(keyring)?.ca ?? "");
}

/** Whether this is the hub's CA, or was. */
export function hasAuthority(keyring: Keyring, ca: string): boolean {
  return setsOf(keyring).some((set) => set.ca === ca);
}

/** The set whose CA has signed the certificate. */
export function issuerOf(keyring: Keyring, certificate: X509Certificate): KeySet | undefined {
  return setsOf(keyring).findLast(({ ca }) => {
    const authority = new X509Certificate(ca);
    return certificate.checkIssued(authority) && certificate.verify(authority.publicKey);
  });
}

/** The keyring as it was at that rotation. A hub acts with the previous keys until its store has switched. */
export function keyringAt<Keys extends Keyring>(keyring: Keys, rotation: number): Keys {
  return { ...keyring, ...keyring.earlier[rotation], earlier: keyring.earlier.slice(0, rotation) };
}

export function storeKeysOf(keyring: Keyring): StoreKeys {
  const { secret, rotation, earlier } = keyring;
  return { secret, rotation, previousSecret: previousKeys(keyring)?.secret, firstSecret: earlier[0]?.secret };
}

/** Whether `next` came from `current` by starting and finishing rotations. */
export function descendsFrom(next: Keyring, current: Keyring): boolean {
  const reopened = next.rotation === current.rotation && previousKeys(next) && !previousKeys(current);
  return !reopened && setsOf(next)[current.rotation]?.secret.equals(current.secret) === true;
}

export function formatKeyring(keyring: Keyring): string {
  const keys = setsOf(keyring).map(({ ca, caKey, crossCertificates, secret }) => ({
    ca,
    caKey,
    crossCertificates,
    secret: secret.toString(),
  }));
  return `${JSON.stringify({ format, keys }, null, 2)}\n`;
}

/** No error quotes the text, which holds private keys. */
export function parseKeyring(text: string): Keyring {
  let found: unknown;
  try {
    const file = parseJson(text);
    found = valueAt(file, "format");
    const sets = listAt(file, "keys").map((set, rotation) => ({
      rotation,
      ca: textAt(set, "ca"),
      caKey: textAt(set, "caKey"),
      crossCertificates: textAt(set, "crossCertificates"),
      secret: Buffer.from(textAt(set, "secret")),
    }));
    const newest = sets.at(-1);
    if (found === format && newest?.caKey && sets.every(isWhole))
      return { ...newest, earlier: sets.slice(0, -1) };
  } catch {
    // The message below covers it.
  }
  throw badInput(
    typeof found === "number" && found > format
      ? `it has format ${found}, and this version reads format ${format}: upgrade`
      : "it is damaged or cut short",
  );
}

function isWhole({ rotation, ca, caKey, crossCertificates, secret }: KeySet): boolean {
  const certificate = new X509Certificate(ca);
  return (
    secret.length >= 32 &&
    (!caKey || certificate.checkPrivateKey(createPrivateKey(caKey))) &&
    (rotation === 0 || new X509Certificate(crossCertificates).publicKey.equals(certificate.publicKey))
  );
}
