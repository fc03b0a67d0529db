import { type Json, parseJson, stringifyJson } from "../../shared/base/json.js";
import type { WorkloadSource } from "../../shared/workset/workload-source.js";
import type { FromEntry } from "../render/from.js";
import { type OpenerOptions, SourceOpener, type SourceOwner } from "../render/source-opener.js";
import { readFrom } from "./from.js";

// The package exports this module as spokework/render.

export type { FromEntry, HelmOptions, ValuesFile } from "../render/from.js";

export type OpenFromOptions = Omit<OpenerOptions, "named"> & Omit<SourceOwner, "givenFiles">;

/** Reads a list like `workload.from`, for the `from` of the client's `apply` and `preview`. Close it when done. */
export async function openFrom(
  from: readonly FromEntry[],
  options: OpenFromOptions,
): Promise<WorkloadSource & { close(): void }> {
  // As in JSON, a member that is undefined is absent.
  const entries = readFrom(parseJson(stringifyJson(from as unknown as Json)), "from");
  const opener = new SourceOpener(options);
  try {
    return { ...(await opener.open(entries, options)), close: () => opener.close() };
  } catch (error) {
    opener.close();
    throw error;
  }
}
