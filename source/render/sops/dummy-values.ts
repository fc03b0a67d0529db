import { badInput } from "../../../shared/base/errors.js";
import { encodeJson, isObject, type Json, type JsonObject, textAt } from "../../../shared/base/json.js";
import { digestOf } from "../workspace/file-tree.js";
import type { Dummy } from "../workspace/workspace.js";
import { formatYamlFile, parseYamlFile } from "../yaml-files.js";
import type { SopsFormat } from "./encrypted-file.js";

const ciphertext = /ENC\[AES256_GCM,[^\]]*\]/g;

/** Starts the name that stands for an encrypted one. */
export const unnamedSecret = "spokework-unnamed-secret";

/** Valid base64 of readable text, since it may be a Secret's `data`. */
export function dummyText(dummy: Dummy): string {
  return Buffer.from(`dummy-value-no-00${dummy}`).toString("base64");
}

function typeOf(value: Json): string | undefined {
  return typeof value === "string" ? /^ENC\[AES256_GCM,.*,type:(\w+)\]$/.exec(value)?.[1] : undefined;
}

function replaceValues(value: Json, dummy: Dummy): Json {
  if (Array.isArray(value))
    return value.filter((item) => typeOf(item) !== "comment").map((item) => replaceValues(item, dummy));
  if (isObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, member]) => [key, replaceValues(member, dummy)]),
    );
  const type = typeOf(value);
  if (!type) return value;
  return type === "bool" ? dummy === 2 : type === "int" || type === "float" ? dummy : dummyText(dummy);
}

/** By default SOPS encrypts a manifest's kind and name too. */
function hidesIdentity(document: JsonObject): boolean {
  const identity = [
    textAt(document, "apiVersion"),
    textAt(document, "kind"),
    textAt(document, "metadata", "name"),
  ];
  return identity.every(Boolean) && identity.some(typeOf);
}

function replaceDocument(value: Json, name: string, dummy: Dummy): Json {
  if (!isObject(value)) return value;
  const { sops: _sops, ...document } = value;
  if (!hidesIdentity(document)) return replaceValues(document, dummy);
  if (!document.data && !document.stringData) {
    throw badInput(
      `${name}: a previewer cannot tell what this is, as its kind or name is encrypted; encrypt it with --encrypted-regex '^(data|stringData)$'`,
    );
  }
  const id = digestOf([name, encodeJson(document)]).slice(0, 8);
  return { apiVersion: "v1", kind: "Secret", metadata: { name: `${unnamedSecret}-${id}` } };
}

/** What `sops` would decrypt the file to if each value were a dummy. The keys are not encrypted. */
export function withDummyValues(format: SopsFormat, stored: Buffer, name: string, dummy: Dummy): Buffer {
  if (format === "binary") return Buffer.from(dummyText(dummy));
  if (format === "dotenv" || format === "ini") {
    const metadata = format === "ini" ? /^\[sops\]\r?\n(?:[^[\n].*\n?|\n)*/m : /^sops_.*\n?/gm;
    return Buffer.from(stored.toString().replace(metadata, "").replace(ciphertext, dummyText(dummy)));
  }
  const documents = parseYamlFile(stored, name).map((document) => replaceDocument(document, name, dummy));
  return format === "json" ? encodeJson(documents[0] ?? null) : formatYamlFile(documents);
}
