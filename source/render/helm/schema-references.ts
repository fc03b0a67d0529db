import { type Json, parseJson } from "../../../shared/base/json.js";
import type { FileTree } from "../workspace/file-tree.js";
import { isListed } from "../workspace/repositories.js";
import type { Workspace } from "../workspace/workspace.js";

/** Helm has these drafts built in. */
const builtIn =
  /^https?:\/\/json-schema\.org\/(schema|draft-0[467]\/schema|draft\/20(19-09|20-12)\/schema)#?$/;

function referencesOf(schema: Json): string[] {
  if (typeof schema !== "object" || schema === null) return [];
  return Object.entries(schema).flatMap(([key, member]) =>
    typeof member === "string" && /^\$(ref|dynamicRef|recursiveRef|schema)$/.test(key)
      ? member
      : referencesOf(member),
  );
}

/**
 * The first schema of a chart that would have Helm read a local file, or contact an address that is not allowed.
 * Helm resolves a relative reference against the machine's root folder.
 */
export function schemaThatReachesOut(
  files: FileTree,
  { restricted }: Pick<Workspace, "restricted">,
): string | undefined {
  const isAllowed = (reference: string): boolean =>
    /^(#|urn:|$)/.test(reference) ||
    builtIn.test(reference) ||
    (/^https?:\/\//.test(reference) && (!restricted || isListed(reference, restricted.repositories)));
  return [...files].find(([path, content]) => {
    if (!/^(charts\/[^/]+\/)*values\.schema\.json$/.test(path)) return false;
    try {
      return !referencesOf(parseJson(content.toString().replace(/^\uFEFF/, ""))).every(isAllowed);
    } catch {
      // Helm explains what is wrong with it, unless it could read it after all.
      return restricted !== undefined;
    }
  })?.[0];
}
