import type { Json } from "../../shared/base/json.js";
import type { ClusterInputs } from "../../shared/workset/substitution.js";
import type { RenderTarget } from "../../shared/workset/workload-source.js";
import type { Document } from "../manifest/read.js";
import type { GeneratedFields } from "./generated-fields.js";
import type { Lookup } from "./helm/lookup.js";
import { anyCluster, hasPlaceholder } from "./placeholders.js";
import type { Plaintext } from "./sops/decrypt.js";
import type { Workspace } from "./workspace/workspace.js";

/** What the entries of one `from` list have in common. */
export interface EntryContext {
  workspace: Workspace;
  /** The folder that paths are relative to. */
  base: string;
  workName: string;
  defaultNamespace: string;
  /** Values files that the user named on the command line, already read. They may be pipes, or outside the root. */
  givenFiles?: ReadonlyMap<string, Buffer>;
}

/** Files that an entry reads: the same for all clusters, or selected by placeholders. */
export interface Input<Content extends { digest: string }> {
  /** Present where no placeholder selects it. */
  fixed?: Content;
  /** Covers the content if it is fixed, and otherwise how it is selected. */
  digest: Json;
  forCluster(cluster: ClusterInputs): Promise<Content>;
}

/** `written` is what names the input in the document. One without placeholders is read now. */
export async function openInput<Content extends { digest: string }>(
  written: Json,
  read: (cluster: ClusterInputs) => Promise<Content>,
): Promise<Input<Content>> {
  if (hasPlaceholder(written)) return { digest: [written], forCluster: read };
  const fixed = await read(anyCluster);
  return { fixed, digest: fixed.digest, forCluster: async () => fixed };
}

/** An entry of `from` whose fixed files have been read. */
export interface Entry {
  description: string;
  inputs: Input<{ digest: string }>[];
  /** Whatever decides the output besides the inputs. */
  settings?: Json;
  /** The placeholders whose values reach the output, as opposed to those that only select a file. */
  valueReferences?: string[];
  usesCapabilities?: boolean;
  release?: { name: string; namespace: string };
  render(target: RenderTarget): Promise<EntryResult>;
}

export interface EntryResult {
  documents: Document[];
  /** What the output was made from, to tell where decrypted values went. */
  plaintext: Plaintext[];
  perCluster?: boolean;
  generated?: GeneratedFields;
  lookups?: Lookup[];
  warnings?: string[];
}
