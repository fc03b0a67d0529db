import { type Action, Verb } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { badInput } from "../../../shared/base/errors.js";
import type { Commands } from "../../output/command-lines.js";

function flagsOf(action: Action): string[] {
  switch (action.verb) {
    case Verb.PAUSE:
      return action.reason ? ["--reason", action.reason] : [];
    case Verb.RESUME:
      return [];
    case Verb.SYNC:
      return [
        action.forceConflicts && "--force-conflicts",
        action.rerun && "--rerun",
        action.skipHooks && "--skip-hooks",
      ].flatMap((flag) => flag || []);
    case Verb.ROLLBACK:
      return action.toGeneration ? ["--to-generation", String(action.toGeneration)] : [];
    case Verb.PROMOTE:
      return action.stage ? ["--stage", action.stage] : [];
    default:
      throw badInput("the action has no verb");
  }
}

/** The command that does what the action does. */
export function commandOf(action: Action, commands: Commands): string {
  const flags = flagsOf(action);
  const verb = Verb[action.verb].toLowerCase();
  const { cluster = "", name = "" } = action.subject ?? {};
  return cluster
    ? commands.onWork(verb, { cluster, name }, ...flags)
    : commands.spokework(verb, "workset", name, ...flags);
}
