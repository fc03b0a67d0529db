import { messageOf } from "../../shared/base/errors.js";
import { nameSome } from "../../shared/base/name-some.js";
import type { Logger } from "../../shared/process/log.js";
import { documentTitle } from "../../shared/work/document-ref.js";
import type { Commands } from "../output/command-lines.js";
import type { PollResult } from "./poll.js";

/** What is held, and how to release it. */
export function holdMessage({ applySet, revision, held, unrelated }: PollResult, commands: Commands): string {
  const titles = held.map(({ document }) => documentTitle(document));
  const cause = applySet.held?.storeLost
    ? "may undo what the hub's store has lost"
    : "does not descend from the apply set's revision";
  const what = unrelated
    ? `${revision} ${cause}, so none of it was applied`
    : `removals are held: ${nameSome(titles, 5)}`;
  const approve = commands.spokework("approve", "applyset", applySet.name, "--revision", revision);
  return `${what}. See \`${commands.spokework("describe", "applyset", applySet.name)}\`, and then: ${approve}`;
}

export interface Reporter {
  result(result: PollResult): void;
  failure(error: unknown): void;
}

/** Logs how each poll ended, unless the one before ended in the same way. */
export function createReporter(log: Logger, commands: Commands): Reporter {
  let last = "";
  function isNew(...state: unknown[]): boolean {
    const before = last;
    last = JSON.stringify(state);
    return last !== before;
  }
  return {
    result(result) {
      const { outcome, revision, changes, warnings } = result;
      if (!isNew(revision, outcome === "applied" ? "unchanged" : outcome) && changes.length === 0) return;
      for (const warning of warnings) log.warn({ revision }, warning);
      if (outcome === "held") log.warn({ revision }, holdMessage(result, commands));
      else if (outcome === "older")
        log.warn({ revision }, "the apply set is at a later commit, and stays there");
      else log.info({ revision }, "up to date");
    },
    failure(error) {
      if (isNew(messageOf(error))) log.error({ error: messageOf(error) }, "the branch cannot be applied");
    },
  };
}
