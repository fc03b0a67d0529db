import { extname } from "node:path";
import { type Json, valueAt } from "../../../shared/base/json.js";
import { isSecret } from "../../../shared/secrets/mask.js";
import { parseYamlFile, scalarsOf } from "../yaml-files.js";

/** The formats that `sops` takes as `--input-type`. */
export type SopsFormat = "yaml" | "json" | "dotenv" | "ini" | "binary";

const ciphertext = "ENC[AES256_GCM,";

/** How each format writes the MAC, which every encrypted file has. */
const macs: [SopsFormat, RegExp][] = [
  ["dotenv", /^sops_mac=ENC\[/m],
  ["ini", /^mac *= *ENC\[/m],
  ["json", /"mac": ?"ENC\[/],
  ["yaml", /^[ \t]+["']?mac["']?: ["']?ENC\[/m],
];

/** Undefined for a file that SOPS did not encrypt. It goes by the content, as Kustomize's files have any name. */
export function sopsFormatOf(content: Buffer, name: string): SopsFormat | undefined {
  if (!content.includes(ciphertext)) return undefined;
  const text = content.toString();
  const [format] = macs.find(([, mac]) => mac.test(text)) ?? [];
  // An encrypted file can also be quoted inside a plain one, such as a ConfigMap.
  if (format === "yaml") return /^["']?sops["']?:/m.test(text) ? format : undefined;
  if (format !== "json") return format;
  if (!text.trimStart().startsWith("{")) return undefined;
  // SOPS wraps a file of any other type in {"data": …}.
  return extname(name) !== ".json" && /^\s*\{\s*"data": ?"ENC\[/.test(text) ? "binary" : format;
}

/** The values that are ciphertext in one document and plaintext in the other. */
function pairedValues(encrypted: Json | undefined, plain: Json): string[] {
  if (typeof plain !== "object" || plain === null)
    return typeof encrypted === "string" && encrypted.startsWith(ciphertext) ? scalarsOf(plain) : [];
  // SOPS writes a list's comments as items, so positions differ.
  if (Array.isArray(plain) && Array.isArray(encrypted)) {
    const items = encrypted.filter((item) => !(typeof item === "string" && item.endsWith(",type:comment]")));
    return plain.flatMap((item, index) => pairedValues(items[index], item));
  }
  // By default SOPS encrypts a Secret's name too, which other objects must be able to use.
  const members = Object.entries(plain).filter(
    ([key]) => !isSecret(plain) || /^(data|stringData)$/.test(key),
  );
  return members.flatMap(([key, member]) => pairedValues(valueAt(encrypted, key), member));
}

/** The values that decryption revealed. */
export function decryptedValues(
  format: SopsFormat,
  encrypted: Buffer,
  plain: Buffer,
  name: string,
): string[] {
  if (format === "binary") return [plain.toString()];
  if (format === "yaml" || format === "json") {
    const documents = parseYamlFile(encrypted, name);
    return parseYamlFile(plain, name).flatMap((document, index) => pairedValues(documents[index], document));
  }
  const assignments = (content: Buffer): [string, string][] =>
    Array.from(content.toString().matchAll(/^([^=#;\n]+)=(.*)$/gm), ([, key = "", value = ""]) => [
      key.trim(),
      value.trim().replace(/^(["'])(.*)\1$/, "$2"),
    ]);
  const keys = new Set(
    assignments(encrypted).flatMap(([key, value]) => (value.startsWith(ciphertext) ? key : [])),
  );
  return assignments(plain).flatMap(([key, value]) => (keys.has(key) ? value : []));
}

/** The URLs that the file's own metadata would have `sops` send a token to: those of Vault and Azure Key Vault. */
export function keyServicesOf(format: SopsFormat, content: Buffer, name: string): string[] {
  if (format === "dotenv" || format === "ini")
    return Array.from(
      content.toString().matchAll(/vault_(?:address|url)\W*?[=:][ \t]*(.*)/gi),
      ([, url = ""]) => url,
    );
  const urlsIn = (value: Json | undefined): string[] =>
    typeof value === "object" && value !== null
      ? Object.entries(value).flatMap(([key, member]) =>
          /^vault_(address|url)$/iu.test(key) ? scalarsOf(member) : urlsIn(member),
        )
      : [];
  // Go's parser sees line breaks in these, and so keys that ours would take for a comment.
  return parseYamlFile(content.toString().replace(/[\u0085\u2028\u2029]/g, "\n"), name).flatMap(urlsIn);
}
