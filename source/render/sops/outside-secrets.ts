import { badInput } from "../../../shared/base/errors.js";
import { type Json, textAt } from "../../../shared/base/json.js";
import { quote } from "../../../shared/base/suggest.js";
import { hiddenValue, hideSecretValues, isSecret } from "../../../shared/secrets/mask.js";
import { shown } from "../../manifest/files.js";
import type { Document } from "../../manifest/read.js";
import type { Plaintext } from "./decrypt.js";

/** A shorter text counts only as a whole word, since it may be a part of any other. */
const distinctive = 8;

/** The forms in which a template may have written a value: whole, encoded, quoted, or line by line with an indent. */
function formsOf(value: string): string[] {
  const whole = value.trim();
  const lines = whole
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line.length >= distinctive && !line.startsWith("-----"));
  const encoded = [Buffer.from(value).toString("base64"), encodeURIComponent(whole.toWellFormed())];
  return [...new Set([whole, JSON.stringify(whole).slice(1, -1), ...encoded, ...lines])].filter(Boolean);
}

function holds(text: string, form: string): boolean {
  if (form.length >= distinctive) return text.includes(form);
  const inWord = (index: number): boolean => /[\p{L}\p{N}]/u.test(text.charAt(index));
  for (let start = text.indexOf(form); start >= 0; start = text.indexOf(form, start + 1)) {
    if (!inWord(start - 1) && !inWord(start + form.length)) return true;
  }
  return false;
}

/** The path of the first field that holds one of the forms. It ends before a key that holds one. */
function fieldHolding(value: Json, forms: readonly string[], path = ""): string | undefined {
  const matches = (text: string): boolean => forms.some((form) => holds(text, form));
  if (value === null || value === hiddenValue) return undefined;
  if (typeof value !== "object") return matches(String(value)) ? path : undefined;
  for (const [key, member] of Object.entries(value)) {
    if (!Array.isArray(value) && matches(key)) return path;
    const found = fieldHolding(member, forms, Array.isArray(value) ? `${path}[${key}]` : `${path}.${key}`);
    if (found !== undefined) return found;
  }
  return undefined;
}

/**
 * Throws if a decrypted value is anywhere but among a Secret's values, since only those are hidden from diffs and
 * viewers. A value that the input also has in the clear, such as `postgres` or `true`, is no secret.
 */
export function refuseDecryptedOutsideSecrets(
  documents: readonly Document[],
  files: readonly Plaintext[],
): void {
  const encrypted = files.filter(({ decrypted }) => decrypted.length > 0);
  if (encrypted.length === 0) return;
  const clear = files
    .map(({ stored }) => stored.toString().replace(/ENC\[AES256_GCM,[^\]]*\]/g, ""))
    .join("\n");
  const visible = documents.map(({ value }) => hideSecretValues(value));
  for (const { name, decrypted } of encrypted) {
    const forms = decrypted
      .filter((value) => value.trim() !== "" && !holds(clear, value.trim()))
      .flatMap(formsOf)
      .filter((form) => !holds(clear, form));
    for (const object of visible) {
      const field = fieldHolding(object, forms);
      if (field === undefined) continue;
      const [kind, objectName] = [textAt(object, "kind"), textAt(object, "metadata", "name")];
      const title =
        fieldHolding(objectName, forms) === undefined ? `${kind} ${quote(objectName)}` : `a ${kind}`;
      throw badInput(
        `${shown(name)}: a decrypted value is in ${title} at ${field || "."}, outside a Secret${isSecret(object) ? "'s data" : ""}, ` +
          "where diffs and viewers would see it; move it into a Secret, or allow this with allowDecryptedOutsideSecrets in workload.from or --allow-decrypted-outside-secrets",
      );
    }
  }
}
