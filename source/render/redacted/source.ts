import { hasCode } from "../../../shared/base/errors.js";
import { canonicalJson, decodeJson, type JsonObject } from "../../../shared/base/json.js";
import { hideSecretValues, isSecret, replaceSecretValues } from "../../../shared/secrets/mask.js";
import { manifestFromValue } from "../../../shared/validation/normalize-manifest.js";
import type { RenderResult, RenderTarget } from "../../../shared/workset/workload-source.js";
import type { EntryContext } from "../entry.js";
import { type FieldPath, generatedFields } from "../generated-fields.js";
import { findObjects, type Lookup } from "../helm/lookup.js";
import type { Plaintext } from "../sops/decrypt.js";
import { dummyText } from "../sops/dummy-values.js";
import type { FileSource, TracedRender, TracedSource } from "../source.js";
import type { Dummy } from "../workspace/workspace.js";
import { mergeRenders } from "./merge.js";

export interface Redacted {
  /** Told of each encrypted file that a work or WorkSet reads, perhaps more than once. */
  onEncrypted?(file: Pick<Plaintext, "name">, document: string): void;
}

/** One input, rendered with each dummy. */
interface Renders {
  first: TracedRender;
  /** Absent where only Secret values differ, or nothing does. */
  differing?: [JsonObject[], JsonObject[]];
  /** What the lookups found. A cluster on which they find the same can share these renders. */
  findings: string;
}

/** Bounds the search for renders to share, where every cluster's lookups find something else. */
const keptRenders = 8;

const objectsOf = ({ manifests }: RenderResult): JsonObject[] =>
  manifests.map((bytes) => decodeJson(bytes) as JsonObject);

/**
 * A source for a previewer. Encrypted values, and the Secret values that `lookup` finds, are dummies. A second render
 * with other dummies shows which fields depend on them or on chance, such as a checksum, and those keep their values.
 */
export async function redactedSource(
  open: (dummy: Dummy) => Promise<TracedSource>,
  { workName, defaultNamespace }: Pick<EntryContext, "workName" | "defaultNamespace">,
  { onEncrypted }: Redacted,
): Promise<FileSource> {
  const source = await open(1);
  const sources = new Map<Dummy, Promise<TracedSource>>([[1, Promise.resolve(source)]]);
  const known = new Map<RenderTarget["capabilities"], Map<string, Renders[]>>();
  const fieldsByManifest = new WeakMap<Uint8Array, FieldPath[]>();

  async function renderWith(dummy: Dummy, target: RenderTarget): Promise<TracedRender> {
    const opening = sources.get(dummy) ?? open(dummy);
    sources.set(dummy, opening);
    const { render } = await opening;
    let found: JsonObject[] = [];
    async function objects(): Promise<JsonObject[]> {
      found = await target.objects();
      return found.map((object) => replaceSecretValues(object, dummyText(dummy)));
    }
    return render({ ...target, objects }).catch((error: unknown) => {
      if (!hasCode(error, "InvalidArgument") || !found.some(isSecret)) throw error;
      // The chart may parse what it finds, such as a certificate. If it finds none, it makes one up.
      return render({ ...target, objects: async () => found.filter((object) => !isSecret(object)) });
    });
  }

  async function findingsOf(lookups: readonly Lookup[], target: RenderTarget): Promise<string> {
    const objects = lookups.length > 0 ? await target.objects() : [];
    return canonicalJson(lookups.map((lookup) => findObjects(objects, lookup, defaultNamespace)));
  }

  async function renderTwice(target: RenderTarget): Promise<Renders> {
    const first = await renderWith(1, target);
    for (const file of first.encrypted) onEncrypted?.(file, workName);
    const findings = await findingsOf(first.lookups, target);
    if (!first.perCluster && first.encrypted.length === 0) return { first, findings };
    const both: Renders["differing"] = [objectsOf(first), objectsOf(await renderWith(2, target))];
    const [one, other] = both.map((objects) => canonicalJson(objects.map(hideSecretValues)));
    return { first, findings, differing: one === other ? undefined : both };
  }

  async function rendersFor(target: RenderTarget): Promise<Renders> {
    const input = await source.inputDigest(target.cluster);
    const byInput = known.get(target.capabilities) ?? new Map<string, Renders[]>();
    known.set(target.capabilities, byInput);
    for (const renders of byInput.get(input) ?? [])
      if ((await findingsOf(renders.first.lookups, target)) === renders.findings) return renders;
    const renders = await renderTwice(target);
    byInput.set(input, [renders, ...(byInput.get(input) ?? [])].slice(0, keptRenders));
    return renders;
  }

  async function render(target: RenderTarget): Promise<RenderResult> {
    const { first, differing } = await rendersFor(target);
    // Nothing is stored, so clusters may share what was generated.
    const result: RenderResult = { ...first, perCluster: first.lookups.length > 0, generated: [] };
    if (!differing) return result;
    const previous = (await target.objects()).map((object) => replaceSecretValues(object, dummyText(1)));
    const manifests = mergeRenders(...differing, previous).map(({ merged, other }, index) => {
      const { bytes } = manifestFromValue(merged);
      const fields = generatedFields([hideSecretValues(merged)], [hideSecretValues(other)]).get(0);
      if (fields) {
        fieldsByManifest.set(bytes, fields);
        result.generated.push(index);
      }
      return bytes;
    });
    return { ...result, manifests, perCluster: true };
  }

  return { ...source, render, generatedFields: (manifest) => fieldsByManifest.get(manifest) ?? [] };
}
