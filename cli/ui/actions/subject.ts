import type { Work, WorkSet } from "../../../client/index.js";
import { type Action, type Subject, Verb } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { badInput, SpokeworkError } from "../../../shared/base/errors.js";
import { resumeRetries } from "./offers.js";

export type CompleteAction = Action & { subject: Subject };

export function subjectTitle({ cluster, name }: Subject): string {
  return cluster ? `work ${name} on ${cluster}` : `workset ${name}`;
}

/** Refuses an action that leaves to the hub what a screen always names. */
export function requireComplete(action: Action | undefined): CompleteAction {
  if (!action?.subject?.name) throw badInput("the action names no work or WorkSet");
  if (action.verb === Verb.ROLLBACK && !action.toGeneration)
    throw badInput("the rollback names no generation");
  if (action.verb === Verb.PROMOTE && !action.stage) throw badInput("the promotion names no stage");
  return { ...action, subject: action.subject };
}

export function noSuchAction({ verb, subject }: CompleteAction): SpokeworkError {
  return badInput(`${subjectTitle(subject)} has no action ${(Verb[verb] ?? String(verb)).toLowerCase()}`);
}

function changeOf(action: Action, found: Work | WorkSet): string | undefined {
  if (found.uid !== action.uid) return "was deleted and made again";
  if (found.generation !== action.generation)
    return `is at generation ${found.generation}, not ${action.generation}`;
  // A resume that was meant to end a pause must not spread a failed generation.
  if (action.verb === Verb.RESUME && !("cluster" in found) && resumeRetries(found) !== action.rerun)
    return "has been paused or resumed meanwhile";
  return undefined;
}

export function requireUnchanged(action: CompleteAction, found: Work | WorkSet): void {
  const change = changeOf(action, found);
  if (change)
    throw new SpokeworkError("Aborted", `${subjectTitle(action.subject)} ${change}: look at it again`);
}
