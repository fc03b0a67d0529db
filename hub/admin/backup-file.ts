import { createCipheriv, createDecipheriv, hkdfSync, randomBytes, X509Certificate } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import { badInput } from "../../shared/base/errors.js";
import type { Keyring, KeySet } from "../identity/keyring.js";

// A backup file: a line with the format, a line of JSON, then gzip under AES-256-GCM, and GCM's tag.
// The tag covers the two lines too.

const format = 1;
const tagBytes = 16;
const chunkBytes = 1024 * 1024;

interface Header {
  createdAt: string;
  /**
   * The CA's fingerprint, and a value derived from the hub's secret. With them, wrong keys are not reported
   * as damage.
   */
  ca: string;
  secret: string;
  salt: string;
}

function derive({ secret }: KeySet, purpose: string, salt: string, bytes: number): Buffer {
  return Buffer.from(hkdfSync("sha256", secret, salt, `spokework backup ${purpose}`, bytes));
}

function keyMarks(keys: KeySet): Pick<Header, "ca" | "secret"> {
  return {
    ca: new X509Certificate(keys.ca).fingerprint256,
    secret: derive(keys, "check", "", 8).toString("hex"),
  };
}

function cipherArguments(keys: KeySet, salt: string): ["aes-256-gcm", key: Buffer, iv: Buffer] {
  return ["aes-256-gcm", derive(keys, "key", salt, 32), derive(keys, "iv", salt, 12)];
}

/** Pipes the source through the transform. An error in the source is thrown to the reader of the result. */
function through(
  source: AsyncIterable<Uint8Array>,
  transform: NodeJS.ReadWriteStream,
): AsyncIterable<Buffer> {
  return pipeline(
    Readable.from(source, { objectMode: false }),
    transform,
    () => undefined,
  ) as AsyncIterable<Buffer>;
}

export async function* sealBackup(
  keys: KeySet,
  content: AsyncIterable<Uint8Array>,
): AsyncIterable<Uint8Array> {
  const salt = randomBytes(16).toString("hex");
  const header: Header = { createdAt: new Date().toISOString(), ...keyMarks(keys), salt };
  const head = Buffer.from(`spokework-backup ${format}\n${JSON.stringify(header)}\n`);
  const cipher = createCipheriv(...cipherArguments(keys, salt)).setAAD(head);
  yield head;
  for await (const chunk of through(content, createGzip({ chunkSize: chunkBytes })))
    yield cipher.update(chunk);
  yield Buffer.concat([cipher.final(), cipher.getAuthTag()]);
}

export interface Backup {
  createdAt: string;
  /** The keys that it was made with. */
  keys: KeySet;
  content(): AsyncIterable<Uint8Array>;
}

/** Verifies the whole file first, and throws unless it is complete and was made with these keys or earlier ones. */
export async function openBackup(keyring: Keyring, file: FileHandle, name: string): Promise<Backup> {
  const read = async (position: number, length: number): Promise<Buffer> => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  };
  const damaged = badInput(`${name} is damaged or cut short`);
  const start = (await read(0, 1024)).toString("latin1");
  const version = /^spokework-backup (\d{1,4})\n/.exec(start)?.[1];
  if (!version) throw badInput(`${name} is not a Spokework backup`);
  if (Number(version) !== format) {
    throw badInput(`${name} has backup format ${version}, and this version reads format ${format}: upgrade`);
  }
  const [lines = "", json = ""] = /^.*\n(.*)\n/.exec(start) ?? [];
  let header: Header;
  try {
    header = { ...JSON.parse(json) };
  } catch {
    throw damaged;
  }
  const keys = keyring.earlier.find((set) => keyMarks(set).ca === header.ca) ?? keyring;
  const marks = keyMarks(keys);
  if (header.ca !== marks.ca) throw badInput(`${name} is the backup of a hub with another CA (ca.crt)`);
  if (header.secret !== marks.secret) throw badInput(`${name} is the backup of a hub with another secret`);
  const end = (await file.stat()).size - tagBytes;
  if (end <= lines.length) throw damaged;

  async function* decrypted(): AsyncIterable<Buffer> {
    const decipher = createDecipheriv(...cipherArguments(keys, String(header.salt)));
    decipher.setAAD(Buffer.from(lines, "latin1")).setAuthTag(await read(end, tagBytes));
    for (let at = lines.length; at < end; at += chunkBytes) {
      yield decipher.update(await read(at, Math.min(chunkBytes, end - at)));
    }
    try {
      decipher.final();
    } catch {
      throw damaged;
    }
  }

  for await (const _chunk of decrypted());
  return {
    createdAt: header.createdAt,
    keys,
    content: () => through(decrypted(), createGunzip({ chunkSize: chunkBytes })),
  };
}
