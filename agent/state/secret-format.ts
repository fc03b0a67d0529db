import { randomBytes } from "node:crypto";
import { SpokeworkError } from "../../shared/base/errors.js";
import { isObject, type JsonObject, textAt } from "../../shared/base/json.js";
import { shortDigest } from "../kube/digest.js";

// A record is a set of keys in one Secret. Its key `index` has a line "<part> <digest> <number of chunks>" for each
// part. A small part is a key too. A large one is split into chunk Secrets, which are named by the part's digest.
//
// In format 1 the Secret has one record, and its name. In format 2 it is a group: it has several records, and the
// keys of each share a prefix. A group's format makes an agent that knows no groups stop, and not overlook its works.

/** A record's content: named byte strings that are stored and replaced together. */
export type Parts = Record<string, Uint8Array>;

/** A record's keys in its Secret: the index and the small parts. */
export type RecordKeys = Record<string, Uint8Array>;

/** A record as one Secret holds it. */
export interface RecordCopy {
  record: string;
  secret: string;
  keys: RecordKeys;
  parts: Parts;
  /** The names of its chunk Secrets. */
  chunks: string[];
}

export const stateLabel = "spokework.dev/state";
export const identityRecord = "spokework-identity";
export const recordsPerGroup = 8;

const formats = { single: 1, group: 2 };
const chunkPrefix = "spokework-chunk-";
/**
 * A larger part goes into chunks, which are not written again while the part stays the same. A work has at most three
 * parts, so a full group stays below a Secret's limit however its works grow.
 */
const inlineBytes = { single: 96 * 1024, group: 32 * 1024 };
/** A Secret holds 1 MiB. */
const chunkBytes = 900 * 1024;
/** More than any record has, so that a damaged index cannot ask for millions of chunks. */
const maxParts = 8;

export function newGroupName(): string {
  return `spokework-group-${randomBytes(8).toString("hex")}`;
}

export function isGroup(secret: string): boolean {
  return /^spokework-group-[0-9a-f]{16}$/.test(secret);
}

/** Whether a group could hold the record without chunks. */
export function fitsGroup(parts: Parts): boolean {
  return Object.values(parts).every(({ length }) => length <= inlineBytes.group);
}

const base64 = (bytes: Uint8Array): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");

function bytesAt(secret: JsonObject | undefined, key: string): Buffer {
  return Buffer.from(textAt(secret, "data", key), "base64");
}

function chunkNames(record: string, digest: string, count: number): string[] {
  const prefix = chunkPrefix + shortDigest(`${record}/${digest}`);
  return Array.from({ length: count }, (_, position) => `${prefix}-${position}`);
}

/** What a record's keys start with. In a group it also shows that a name is undamaged, and not copied from elsewhere. */
export function keyPrefix(secret: string, record: string): string {
  return isGroup(secret) ? `${shortDigest(`${secret}/${record}`)}.` : "";
}

/** The record's keys in the named Secret, and the bytes of each chunk by its Secret's name. */
export function encodeRecord(
  record: string,
  parts: Parts,
  secret: string,
): { keys: RecordKeys; chunks: Map<string, Uint8Array> } {
  const limit = isGroup(secret) ? inlineBytes.group : inlineBytes.single;
  const keys: RecordKeys = {};
  const chunks = new Map<string, Uint8Array>();
  const index = Object.entries(parts).map(([key, bytes]) => {
    const digest = shortDigest(bytes);
    const count = bytes.length > limit ? Math.ceil(bytes.length / chunkBytes) : 0;
    if (count === 0) keys[key] = bytes;
    for (const [position, chunk] of chunkNames(record, digest, count).entries())
      chunks.set(chunk, bytes.subarray(position * chunkBytes, (position + 1) * chunkBytes));
    return `${key} ${digest} ${count}`;
  });
  return { keys: { index: Buffer.from(index.join("\n")), ...keys }, chunks };
}

function dataOf(format: number, keys: [string, Uint8Array][]): JsonObject {
  const encoded = keys.map(([key, bytes]) => [key, base64(bytes)]);
  return { format: base64(Buffer.from(`${format}`)), ...Object.fromEntries(encoded) };
}

/** The `data` of a Secret with one record. */
export function encodeSingle(keys: RecordKeys): JsonObject {
  return dataOf(formats.single, Object.entries(keys));
}

/** The `data` of a group's Secret. */
export function encodeGroup(group: string, records: ReadonlyMap<string, RecordKeys>): JsonObject {
  const prefixed = [...records].flatMap(([record, keys]) => {
    const prefix = keyPrefix(group, record);
    const named = Object.entries({ name: Buffer.from(record), ...keys });
    return named.map(([key, bytes]): [string, Uint8Array] => [prefix + key, bytes]);
  });
  return dataOf(formats.group, prefixed);
}

/** The `data` of a chunk's Secret. */
export function encodeChunk(bytes: Uint8Array): JsonObject {
  return { chunk: base64(bytes) };
}

type Secrets = ReadonlyMap<string, JsonObject>;

function decodeCopy(secrets: Secrets, secret: string, record: string): RecordCopy {
  const prefix = keyPrefix(secret, record);
  const index = bytesAt(secrets.get(secret), `${prefix}index`);
  const copy: RecordCopy = { record, secret, keys: { index }, parts: {}, chunks: [] };
  const lines = [...index.toString().matchAll(/^(\w+) ([0-9a-f]+) (\d{1,3})$/gm)].slice(0, maxParts);
  for (const [, key = "", digest = "", count] of lines) {
    const chunks = chunkNames(record, digest, Number(count));
    const bytes =
      chunks.length > 0
        ? Buffer.concat(chunks.map((chunk) => bytesAt(secrets.get(chunk), "chunk")))
        : bytesAt(secrets.get(secret), prefix + key);
    if (shortDigest(bytes) !== digest) continue;
    copy.parts[key] = bytes;
    if (chunks.length === 0) copy.keys[key] = bytes;
    copy.chunks.push(...chunks);
  }
  return copy;
}

function decodeSecret(secrets: Secrets, name: string): RecordCopy[] {
  const secret = secrets.get(name);
  const format = bytesAt(secret, "format").toString();
  if (/^\d{1,4}$/.test(format) && Number(format) > formats.group) {
    const message = `the Secret ${name} has state format ${format}, and this agent reads ${formats.group}: upgrade it`;
    throw new SpokeworkError("FailedPrecondition", message);
  }
  if (!isGroup(name)) return [decodeCopy(secrets, name, name)];
  return Object.keys(isObject(secret?.data) ? secret.data : {}).flatMap((key) => {
    if (!key.endsWith(".name")) return [];
    const record = bytesAt(secret, key).toString();
    return key === `${keyPrefix(name, record)}name` ? decodeCopy(secrets, name, record) : [];
  });
}

/** The records in these Secrets. A part that is missing or damaged is left out. */
export function decodeRecords(secrets: Secrets): RecordCopy[] {
  return [...secrets.keys()].flatMap((name) =>
    name.startsWith(chunkPrefix) ? [] : decodeSecret(secrets, name),
  );
}
