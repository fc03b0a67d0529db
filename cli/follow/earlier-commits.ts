import { renderWorkSet } from "../../client/render/render.js";
import { storeWorkSet } from "../../client/worksets/methods.js";
import type { ApplyWorkSetRequest } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { badInput, messageOf } from "../../shared/base/errors.js";
import { commitOf } from "../../source/git/history.js";
import { readAllowedSigners } from "../../source/git/signatures.js";
import { type ApplySetFlags, withSetDocuments } from "../apply/apply-set-input.js";
import { readRequests } from "../apply/input.js";
import type { Follower } from "./follower.js";
import { pendingRendersOf } from "./pending-renders.js";

/** Renders the WorkSet's document as the commit has it. The hub adds the variants, unless they need a new generation. */
async function addVariants(
  follower: Follower,
  flags: ApplySetFlags,
  name: string,
  commit: string,
): Promise<void> {
  const { client, mirror, options, log, signal } = follower;
  if (options.allowedSigners) await mirror.verify(commit, await readAllowedSigners(options.allowedSigners));
  await mirror.checkout.switchTo(commit);
  const all = await readRequests(flags, {
    warn: () => undefined,
    sourceOf: async () => mirror.historyOf(commit),
  });
  const own = all.workSets.find((each) => each.name === name);
  const from = own && all.unrendered.get(own);
  if (!own || !from) throw badInput("that commit does not render it");
  const only = { ...all, clusters: [], works: [], workSets: [own], unrendered: new Map([[own, from]]) };
  await withSetDocuments(only, flags, signal, async ([document]) => {
    if (!document?.source) return;
    const rendered = await renderWorkSet(client.api, own, document.source, { signal });
    const request: ApplyWorkSetRequest = { ...rendered.request, variantsOnly: true };
    const { outcome } = await storeWorkSet(client.api, request, { signal });
    if (outcome !== "unchanged")
      log.info({ revision: commit, document: `workset/${name}` }, "rendered for new clusters");
  });
}

/**
 * Serves the RenderPending clusters of WorkSets that the newest commit cannot serve, because they were rolled back or
 * that commit is held or broken. Each is rendered from the commit that its own generation came from. Returns warnings.
 */
export async function renderFromEarlierCommits(
  follower: Follower,
  flags: ApplySetFlags,
  newest: string,
): Promise<string[]> {
  const { client, mirror, options, signal } = follower;
  // The hub names the commit, and must not be able to choose what gets signed.
  if (options.sign) return [];
  const warnings: string[] = [];
  for await (const workSet of client.workSets.list(undefined, { signal })) {
    const { name, memberOf } = workSet;
    if (memberOf?.applySet !== options.applyset || memberOf.pinned === "TakenOver") continue;
    if (!pendingRendersOf(workSet)) continue;
    const revision = (await client.workSets.history(name, { signal })).at(-1)?.source?.revision ?? "";
    try {
      const isOnBranch =
        commitOf(revision) === revision &&
        (await mirror.historyOf(newest).relationTo(revision)) === "descendant";
      if (!isOnBranch) throw badInput("it is no commit of the branch");
      await addVariants(follower, flags, name, revision);
    } catch (error) {
      signal.throwIfAborted();
      warnings.push(
        `workset/${name} cannot be rendered from ${revision} for its new clusters: ${messageOf(error)}`,
      );
    }
  }
  return warnings;
}
