import type { Client, ExpectedOptions } from "../../../client/index.js";
import { Verb } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type { Commands } from "../../output/command-lines.js";
import {
  pausedWorkNote,
  pausedWorkSetNote,
  promotedText,
  requestText,
  rolledBackText,
  stillHaltedNote,
  workOutcome,
  workSetOutcome,
} from "../../views/outcomes.js";
import { type CompleteAction, noSuchAction, requireUnchanged } from "./subject.js";

type Outcome = [what: string, note?: string];

function expectedBy({ uid, generation }: CompleteAction): ExpectedOptions {
  return { expectedUid: uid, expectedGeneration: generation };
}

async function runOnWork(action: CompleteAction, client: Client, commands: Commands): Promise<Outcome> {
  const { subject, reason, forceConflicts, rerun, skipHooks, toGeneration } = action;
  const expected = expectedBy(action);
  switch (action.verb) {
    case Verb.PAUSE:
      await client.pause(subject, { ...expected, reason });
      return [requestText("pause")];
    case Verb.RESUME:
      await client.resume(subject, expected);
      return [requestText("resume")];
    case Verb.SYNC:
      await client.sync(subject, { ...expected, forceConflicts, rerun, skipHooks });
      return [requestText("sync")];
    case Verb.ROLLBACK: {
      const work = await client.rollback(subject, { ...expected, toGeneration });
      return [rolledBackText(toGeneration, work), pausedWorkNote(work, commands)];
    }
    default:
      throw noSuchAction(action);
  }
}

async function runOnWorkSet(action: CompleteAction, { workSets }: Client): Promise<Outcome> {
  const { reason, stage, toGeneration } = action;
  const { name } = action.subject;
  const expected = expectedBy(action);
  switch (action.verb) {
    case Verb.PAUSE:
      await workSets.pause(name, { ...expected, reason });
      return [requestText("pause")];
    case Verb.RESUME:
      // The hub's preconditions cannot tell the end of a pause from the retry of a halt.
      requireUnchanged(action, await workSets.get(name));
      return [requestText("resume"), stillHaltedNote(await workSets.resume(name, expected))];
    case Verb.PROMOTE:
      return [promotedText(await workSets.promote(name, { ...expected, stage }))];
    case Verb.ROLLBACK: {
      const workSet = await workSets.rollback(name, { ...expected, toGeneration });
      return [rolledBackText(toGeneration, workSet), pausedWorkSetNote(workSet)];
    }
    default:
      throw noSuchAction(action);
  }
}

/** Returns what the equal command prints. The hub refuses it if the subject is no longer the one that it names. */
export async function runAction(action: CompleteAction, client: Client, commands: Commands): Promise<string> {
  const { subject } = action;
  const [what, note] = await (subject.cluster
    ? runOnWork(action, client, commands)
    : runOnWorkSet(action, client));
  const outcome = subject.cluster ? workOutcome(subject, what) : workSetOutcome(subject.name, what);
  return note ? `${outcome}\n${note}` : outcome;
}
