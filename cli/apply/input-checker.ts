import { isObject, stringifyJson, textAt } from "../../shared/base/json.js";
import type { Confine } from "../../source/manifest/files.js";
import type { Decrypt, Document } from "../../source/manifest/read.js";
import { decryptFile, type Plaintext, plainFile } from "../../source/render/sops/decrypt.js";
import { refuseDecryptedOutsideSecrets } from "../../source/render/sops/outside-secrets.js";
import type { ApplyFlags } from "./batch.js";
import { openerFor } from "./source-flags.js";

export interface InputChecker {
  /** Throws for a path outside the root. */
  confine: Confine;
  plaintextOf: Decrypt;
  /** Throws if a value that was decrypted is outside a Secret. */
  check(documents: readonly Document[]): void;
  close(): void;
}

/** The hub hides a Notifier's URL and secret, as it does a Secret's values. */
function withoutReceiver(document: Document): Document {
  const { apiVersion, kind, spec } = document.value;
  if (apiVersion !== "spokework.dev/v1" || kind !== "Notifier" || !isObject(spec)) return document;
  return { ...document, value: { ...document.value, spec: { ...spec, webhook: null, slack: null } } };
}

/** Applies rendering's rules to the files of `-f`: SOPS, and in the restricted mode the root. */
export function inputChecker(flags: ApplyFlags): InputChecker {
  const opener = openerFor(flags);
  const workspace = opener.workspaceFor(opener.locate("."), []);
  const encrypted: Plaintext[] = [];
  return {
    confine: (path) => workspace.root.get(opener.locate(path)),
    async plaintextOf(text: string, file: string | undefined): Promise<string> {
      const plaintext = await decryptFile(workspace, file ?? "stdin", Buffer.from(text));
      if (plaintext.content !== plaintext.stored) encrypted.push(plaintext);
      return plaintext.content.toString();
    },
    check(documents: readonly Document[]): void {
      for (const { value, file = "stdin" } of flags.redacted ? documents : []) {
        const from = encrypted.find(({ name }) => name === file);
        const isOurs = textAt(value, "apiVersion").startsWith("spokework.dev/");
        if (from)
          flags.redacted?.onEncrypted?.(
            from,
            flags.name ?? (isOurs ? textAt(value, "metadata", "name") : ""),
          );
      }
      if (encrypted.length === 0 || flags.allowDecryptedOutsideSecrets) return;
      const clear = documents
        .filter(({ file = "stdin" }) => !encrypted.some(({ name }) => name === file))
        .map(({ value, place }) => plainFile(place, Buffer.from(stringifyJson(value))));
      refuseDecryptedOutsideSecrets(documents.map(withoutReceiver), [...encrypted, ...clear]);
    },
    close: (): void => opener.close(),
  };
}
