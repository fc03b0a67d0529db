import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { HelmRelease } from "../../proto/gen/spokework/v1/spec_pb.js";
import { decodeJson, isObject, type Json, type JsonObject, listAt, textAt } from "../../shared/base/json.js";
import { limits } from "../../shared/work/limits.js";
import { type Address, corePath } from "./address.js";
import type { KubeClient } from "./client.js";
import { type KubeResponse, succeeded } from "./response.js";
import { listAll } from "./watch.js";

// Helm keeps each revision of a release in a Secret, and finds them by the labels `owner` and `name`.

export const retiredOwner = "spokework-retired";

/** The Secrets by which Helm knows the release. */
export async function listReleaseRecords(
  send: KubeClient["send"],
  { name, namespace }: HelmRelease,
  headers?: Record<string, string>,
): Promise<{ records: JsonObject[]; failure?: KubeResponse }> {
  const records: JsonObject[] = [];
  const request = {
    path: corePath("secrets", namespace),
    query: { labelSelector: `owner=helm,name=${name}` },
    headers,
  };
  const response = await listAll(send, request, (record) => records.push(record));
  return succeeded(response) ? { records } : { records: [], failure: response };
}

const revisionOf = (record: JsonObject): number => Number(textAt(record, "metadata", "labels", "version"));

/** The manifests and hooks of the release's newest revision and, if that one failed, of the deployed one. */
export async function releaseManifests(records: readonly JsonObject[]): Promise<JsonObject[]> {
  const newestFirst = records.toSorted((a, b) => revisionOf(b) - revisionOf(a));
  const inUse = newestFirst.filter(
    (record, index) => index === 0 || textAt(record, "metadata", "labels", "status") === "deployed",
  );
  return (await Promise.all(inUse.map(manifestsIn))).flat();
}

async function manifestsIn(record: JsonObject): Promise<JsonObject[]> {
  const { loadAll } = await import("js-yaml");
  try {
    // Helm encodes it in base64, and so does the Secret.
    const packed = Buffer.from(Buffer.from(textAt(record, "data", "release"), "base64").toString(), "base64");
    const release = decodeJson(await promisify(gunzip)(packed, { maxOutputLength: limits.messageBytes }));
    const texts = [release, ...listAt(release, "hooks")].map((part) => textAt(part, "manifest"));
    // `json` accepts a repeated key, as Helm does.
    const documents = texts.flatMap((text) => loadAll(text, null, { json: true }) as Json[]);
    return documents.flatMap((document) => [document, ...listAt(document, "items")]).filter(isObject);
  } catch {
    // The parser's message would quote the release, which holds Secrets.
    throw new Error(`Helm's record ${textAt(record, "metadata", "name")} cannot be decoded`);
  }
}

/** For messages about the records. */
export function recordAddress({ namespace }: HelmRelease, name: string): Address {
  return { group: "", version: "v1", kind: "Secret", resource: "secrets", namespace, name };
}
