import { at } from "../../shared/base/errors.js";
import { canonicalJson, type Json } from "../../shared/base/json.js";
import { manifestFromValue } from "../../shared/validation/normalize-manifest.js";
import { type ClusterInputs, referencesIn, resolve } from "../../shared/workset/substitution.js";
import type { RenderResult, RenderTarget, WorkloadSource } from "../../shared/workset/workload-source.js";
import type { Entry, EntryContext } from "./entry.js";
import type { FromEntry } from "./from.js";
import type { FieldPath } from "./generated-fields.js";
import { openHelmEntry } from "./helm/helm-entry.js";
import type { Lookup } from "./helm/lookup.js";
import { openKustomizeEntry } from "./kustomize/kustomize-entry.js";
import { openPathEntry } from "./path-entry.js";
import type { Plaintext } from "./sops/decrypt.js";
import { refuseDecryptedOutsideSecrets } from "./sops/outside-secrets.js";
import { digestOf } from "./workspace/file-tree.js";

export interface FileSource extends WorkloadSource {
  /** The fields that were drawn at random in a manifest that `render` returned. */
  generatedFields(manifest: Uint8Array): FieldPath[];
}

/** A render, with what it has read besides plain files. */
export interface TracedRender extends RenderResult {
  lookups: Lookup[];
  encrypted: Plaintext[];
}

export interface TracedSource extends FileSource {
  render(target: RenderTarget): Promise<TracedRender>;
}

function openEntry(written: FromEntry, context: EntryContext): Promise<Entry> {
  if ("path" in written) return openPathEntry(written.path, context);
  if ("kustomize" in written) return openKustomizeEntry(written.kustomize, context);
  return openHelmEntry(written.helm, context);
}

/**
 * Reads the files of a `from` list that are the same for every cluster, and pulls its charts. It renders nothing
 * until asked. The list must have been checked, and the source lasts as long as its workspace.
 */
export async function openSource(from: readonly FromEntry[], context: EntryContext): Promise<TracedSource> {
  const entries: (Entry & { allowsDecrypted: boolean })[] = [];
  for (const written of from)
    entries.push({
      ...(await openEntry(written, context)),
      allowsDecrypted: written.allowDecryptedOutsideSecrets ?? false,
    });
  const valueReferences = entries.flatMap((entry) => entry.valueReferences ?? []);
  const fieldsByManifest = new WeakMap<Uint8Array, FieldPath[]>();

  async function inputDigest(cluster: ClusterInputs): Promise<string> {
    const parts = valueReferences.map((reference) => canonicalJson(resolve(reference, cluster) ?? null));
    for (const input of entries.flatMap(({ inputs }) => inputs))
      parts.push((await input.forCluster(cluster)).digest);
    return digestOf(parts);
  }

  async function render(target: RenderTarget): Promise<TracedRender> {
    const result: TracedRender = {
      manifests: [],
      perCluster: false,
      generated: [],
      warnings: [],
      lookups: [],
      encrypted: [],
    };
    for (const entry of entries) {
      const {
        documents,
        plaintext,
        perCluster = false,
        generated,
        warnings = [],
        lookups = [],
      } = await entry.render(target);
      if (!entry.allowsDecrypted) refuseDecryptedOutsideSecrets(documents, plaintext);
      for (const [index, { value, place }] of documents.entries()) {
        const { bytes } = at(place, () => manifestFromValue(value));
        const fields = generated?.get(index);
        if (fields) {
          fieldsByManifest.set(bytes, fields);
          result.generated.push(result.manifests.length);
        }
        result.manifests.push(bytes);
      }
      result.perCluster ||= perCluster;
      result.warnings.push(...warnings);
      result.lookups.push(...lookups);
      result.encrypted.push(...plaintext.filter(({ content, stored }) => content !== stored));
    }
    return result;
  }

  const described = entries.map(({ inputs, settings = null, allowsDecrypted }) =>
    canonicalJson([inputs.map(({ digest }) => digest), settings, allowsDecrypted]),
  );
  return {
    digest: digestOf([context.defaultNamespace, ...described]),
    descriptions: entries.map(({ description }) => description),
    references: [...new Set([...referencesIn(from as unknown as Json, true), ...valueReferences])],
    usesCapabilities: entries.some(({ usesCapabilities }) => usesCapabilities),
    releases: entries.flatMap(({ release }) => release ?? []),
    inputDigest,
    render,
    generatedFields: (manifest) => fieldsByManifest.get(manifest) ?? [],
  };
}
