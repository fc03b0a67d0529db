import { isDeepStrictEqual } from "node:util";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Client, Work, WorkSet } from "../../../client/index.js";
import { type PlanActionResponseSchema, Verb } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { counted } from "../../output/cells.js";
import type { Commands } from "../../output/command-lines.js";
import { plain } from "../../output/plain.js";
import { pausedWorkNote, pausedWorkSetNote } from "../../views/outcomes.js";
import { commandOf } from "./command.js";
import { type Content, readContent } from "./content.js";
import { type Effect, resumeEffects, rollbackEffects, syncEffects } from "./effects.js";
import { type CompleteAction, noSuchAction, requireUnchanged, subjectTitle } from "./subject.js";

interface Planning {
  client: Client;
  commands: Commands;
  signal?: AbortSignal;
}

function notes(...texts: (string | false | undefined)[]): Effect[] {
  return texts.flatMap((text) => (text ? [{ text }] : []));
}

function contentsOf(
  { subject, generation, toGeneration }: CompleteAction,
  { client, signal }: Planning,
): Promise<[present: Content, target: Content]> {
  return Promise.all([
    readContent(client, subject, generation, signal),
    readContent(client, subject, toGeneration, signal),
  ]);
}

function newGeneration({ generation, toGeneration }: CompleteAction, { memberOf }: Work | WorkSet): Effect[] {
  return notes(
    `Makes generation ${generation + 1}, with the content of generation ${toGeneration}.`,
    memberOf && `The apply set ${memberOf.applySet} then leaves it alone until its document changes.`,
  );
}

/** The view has no key to sign with. */
async function signatureNote(
  { subject, forceConflicts, rerun, skipHooks }: CompleteAction,
  { client, signal }: Planning,
): Promise<Effect[]> {
  if (!forceConflicts && !rerun && !skipHooks) return [];
  const signed = (await client.history(subject, { signal })).at(-1)?.signature;
  return notes(
    signed &&
      "The work is signed. An agent that requires signatures refuses this: run the command with --sign KEY_FILE.",
  );
}

async function workEffects(action: CompleteAction, planning: Planning): Promise<Effect[]> {
  const work = await planning.client.get(action.subject, { signal: planning.signal });
  requireUnchanged(action, work);
  const later = notes(work.status?.outOfTouch && `Nothing happens until ${work.cluster} is in touch again.`);
  switch (action.verb) {
    case Verb.PAUSE:
      return [
        ...notes("The agent writes nothing for this work until it is resumed, and still reports its status."),
        ...later,
      ];
    case Verb.RESUME:
      return [...resumeEffects(work), ...later];
    case Verb.SYNC:
      return [...syncEffects(action, work), ...(await signatureNote(action, planning)), ...later];
    case Verb.ROLLBACK: {
      // The namespace of `createNamespace` is among no generation's manifests, and is never pruned.
      const held = (work.status?.resourceStatus?.manifests ?? []).flatMap(({ resourceMeta, leaving }) =>
        resourceMeta && (leaving || resourceMeta.ordinal >= 0) ? [resourceMeta] : [],
      );
      return [
        ...rollbackEffects(...(await contentsOf(action, planning)), held),
        ...newGeneration(action, work),
        ...notes(work.tombstone && "The work is being deleted.", pausedWorkNote(work, planning.commands)),
        ...later,
      ];
    }
    default:
      throw noSuchAction(action);
  }
}

async function workSetEffects(action: CompleteAction, planning: Planning): Promise<Effect[]> {
  const workSet = await planning.client.workSets.get(action.subject.name, { signal: planning.signal });
  requireUnchanged(action, workSet);
  const { counts, stages = [] } = workSet.status ?? {};
  const clusters = counted(counts?.total ?? 0, "cluster");
  switch (action.verb) {
    case Verb.PAUSE:
      return notes(`Holds the rollout, and every write to its works on ${clusters}, until it is resumed.`);
    case Verb.RESUME:
      if (workSet.tombstone)
        return [{ text: "Carries out the deletion of the WorkSet's works.", destructive: true }];
      return notes(
        action.rerun
          ? `Lets generation ${workSet.generation}, which has halted, try again and go on to the rest of ${clusters}.`
          : `Ends the pause on ${clusters}. Changes and deletes that have waited go through.`,
      );
    case Verb.PROMOTE: {
      const next = stages[stages.findIndex(({ name }) => name === action.stage) + 1];
      return notes(
        next
          ? `Generation ${workSet.generation} goes on to stage ${next.name}, of ${counted(next.counts?.total ?? 0, "cluster")}.`
          : "This is the last stage, so the rollout completes.",
      );
    }
    case Verb.ROLLBACK: {
      const [present, target] = await contentsOf(action, planning);
      const reselects = !isDeepStrictEqual(present.options.clusterSelector, target.options.clusterSelector);
      return [
        ...rollbackEffects(present, target),
        ...newGeneration(action, workSet),
        ...notes(
          reselects
            ? "That generation has another selector. If a cluster would lose its work, the hub refuses: run the command with --allow-removal."
            : `It rolls out to ${clusters}.`,
          pausedWorkSetNote(workSet),
        ),
      ];
    }
    default:
      throw noSuchAction(action);
  }
}

function questionOf({ verb, subject, toGeneration, stage, forceConflicts }: CompleteAction): string {
  const title = subjectTitle(subject);
  if (verb === Verb.ROLLBACK) return `Roll ${title} back to generation ${toGeneration}?`;
  if (verb === Verb.PROMOTE) return `Promote ${title} past stage ${stage}?`;
  if (verb === Verb.SYNC) return `Sync ${title}${forceConflicts ? ", and force its conflicts" : ""}?`;
  return `${verb === Verb.PAUSE ? "Pause" : "Resume"} ${title}?`;
}

/** Says what an action would touch. It only reads. */
export async function planAction(
  action: CompleteAction,
  planning: Planning,
): Promise<MessageInitShape<typeof PlanActionResponseSchema>> {
  const effects = await (action.subject.cluster ? workEffects : workSetEffects)(action, planning);
  return {
    question: plain(questionOf(action)),
    effects: effects.map(({ text }) => plain(text)),
    destructive: effects.some(({ destructive }) => destructive),
    command: commandOf(action, planning.commands),
  };
}

/** A deletion, or a hook that has run again, changes what an action does and leaves the generation as it is. */
export async function requireEffects(
  action: CompleteAction,
  confirmed: readonly string[],
  planning: Planning,
): Promise<void> {
  if (confirmed.length === 0 || isDeepStrictEqual((await planAction(action, planning)).effects, confirmed))
    return;
  throw new SpokeworkError(
    "Aborted",
    `${subjectTitle(action.subject)} has changed, and the action would now do something else: look at it again`,
  );
}
