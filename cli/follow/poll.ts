import { join } from "node:path";
import type { ApplySetResult } from "../../client/applysets/run.js";
import { hasCode, messageOf, SpokeworkError } from "../../shared/base/errors.js";
import { documentTitle } from "../../shared/work/document-ref.js";
import { readAllowedSigners } from "../../source/git/signatures.js";
import { runApplySet } from "../apply/apply-set.js";
import { readSigningKey } from "../flags/signing-key.js";
import { renderFromEarlierCommits } from "./earlier-commits.js";
import type { Follower } from "./follower.js";

export type PollResult = ApplySetResult & { warnings: string[] };

/** Checks the branch's newest commit out, if it may be applied. If not, the apply set shows why. */
async function checkOutNewest({ client, mirror, options, log, signal }: Follower): Promise<string> {
  let revision: string | undefined;
  try {
    revision = await mirror.update();
    if (options.allowedSigners)
      await mirror.verify(revision, await readAllowedSigners(options.allowedSigners));
    await mirror.checkout.switchTo(revision);
    return revision;
  } catch (error) {
    signal.throwIfAborted();
    await client.applySets
      .recordError(options.applyset, { revision, message: messageOf(error) }, { signal })
      .catch((failure: unknown) => log.warn({ error: messageOf(failure) }, "cannot report to the hub"));
    throw error;
  }
}

function reworded(error: unknown, explain: (message: string) => string): unknown {
  if (error instanceof AggregateError)
    return new AggregateError(error.errors.map((each) => reworded(each, explain)));
  return error instanceof SpokeworkError ? new SpokeworkError(error.code, explain(error.message)) : error;
}

/** Fetches, and then does what `apply --applyset --prune --restricted` does. */
export async function poll(follower: Follower): Promise<PollResult> {
  const { client, mirror, options, log, signal } = follower;
  const { applyset, takeOver, allowRepository, allowDecryptedOutsideSecrets } = options;
  const revision = await checkOutNewest(follower);
  const root = mirror.checkout.folder;
  const explain = (message: string): string => mirror.checkout.explain(message);
  const warnings: string[] = [];
  const flags = {
    ...{ applyset, takeOver, allowRepository, allowDecryptedOutsideSecrets, root },
    filename: [join(root, options.path)],
    prune: true,
    restricted: true,
  };
  const result = await runApplySet(client, flags, {
    history: mirror.historyOf(revision),
    sign: await readSigningKey(options.sign),
    ranBefore: follower.ranBefore,
    signal,
    explain,
    onWarning: (text) => warnings.push(explain(text)),
    onChange: ({ document, outcome, generation }) =>
      log.info({ revision, document: documentTitle(document), generation }, outcome),
  }).catch(async (error: unknown) => {
    // The commit's own error is the one to report.
    if (!hasCode(error, "Unavailable", "DeadlineExceeded"))
      await renderFromEarlierCommits(follower, flags, revision).catch(() => undefined);
    throw reworded(error, explain);
  });
  follower.ranBefore ||= result.applySet.revision !== "";
  if (result.documents.some(({ state }) => state === "RolledBack" || state === "Held"))
    warnings.push(...(await renderFromEarlierCommits(follower, flags, revision)).map(explain));
  return { ...result, warnings };
}
