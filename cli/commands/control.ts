import type { Command } from "commander";
import {
  allowRemovalOption,
  clusterOption,
  signOption,
  timeoutOption,
  wholeNumber,
} from "../flags/options.js";
import { verbCommand } from "../nouns/dispatch.js";
import type { Verb } from "../nouns/noun.js";
import { examples } from "./examples.js";

/** The verbs that change something that exists. */
export function register(program: Command): void {
  const write = (verb: Verb, until: string): Command =>
    verbCommand(program, verb, { many: verb !== "rollback" })
      .addOption(clusterOption())
      .option("--wait", `wait until ${until}`)
      .addOption(timeoutOption());

  write("delete", "the objects are gone")
    .summary("delete a work and its objects, or forget a cluster")
    .description(
      "Delete a work; its agent then removes the objects. Deleting a cluster forgets its works and revokes its agent, and its workloads stay.",
    )
    .option("--orphan", "leave every object in place")
    .option("--skip-hooks", "run no pre-delete or post-delete hook")
    .option("--ignore-not-found", "succeed if there is nothing to delete")
    .addOption(signOption())
    .addHelpText(
      "after",
      examples(
        ["Remove a work and its objects", "spokework delete work web --cluster edge-1 --wait"],
        ["Stop managing the objects, and keep them", "spokework delete work web --cluster edge-1 --orphan"],
      ),
    );

  write("sync", "the agent has done so and the work is Applied")
    .summary("reconcile a work now")
    .description("Reconcile a work now, also inside a sync window that has manualSync.")
    .option("--force-conflicts", "take conflicting fields from their managers, this once")
    .option("--rerun", "run failed hooks again, or else apply apply-once objects again")
    .option("--skip-hooks", "go on without the hooks of this generation that have not succeeded")
    .addOption(signOption())
    .addHelpText(
      "after",
      examples(
        ["Undo somebody's edit", "spokework sync work web --cluster edge-1 --force-conflicts --wait"],
        ["Run a migration again", "spokework sync work migrate --cluster edge-1 --rerun"],
      ),
    );

  write("pause", "the agent has acknowledged and has no write in flight")
    .summary("stop all writes to a work or a cluster")
    .description("Stop all writes, deletes and drift repair too, until `resume`. Status stays live.")
    .option("--reason <text>", "why; recorded with your name and the time")
    .addHelpText(
      "after",
      examples(
        ["Hold one work", "spokework pause work web --cluster edge-1 --reason 'debugging by hand' --wait"],
        ["Hold a whole cluster", "spokework pause cluster edge-1 --wait"],
      ),
    );

  write("resume", "the agent has acknowledged")
    .summary("end a pause")
    .description("End a pause. The agent reconciles at once, to the newest generation.")
    .addHelpText(
      "after",
      examples(
        ["One work", "spokework resume work web --cluster edge-1 --wait"],
        ["A whole cluster", "spokework resume cluster edge-1"],
      ),
    );

  write("rollback", "the new generation is Applied")
    .summary("go back to an earlier generation")
    .description("Make a new generation with the content and the source of an earlier one. A pause stays.")
    .option("--to-generation <number>", "by default, the one before the newest", wholeNumber(1))
    .addOption(allowRemovalOption())
    .addHelpText(
      "after",
      examples(
        ["Undo the last change", "spokework rollback work web --cluster edge-1 --wait"],
        ["Go further back", "spokework rollback work web --cluster edge-1 --to-generation 2"],
      ),
    );

  verbCommand(program, "approve")
    .summary("release what an apply set holds")
    .description(
      "Release the removals, or the unrelated revision, that `describe applyset` lists. Anything else stays held.",
    )
    .requiredOption("--revision <revision>", "the held revision, or at least its first 7 characters")
    .addHelpText(
      "after",
      examples(["Let a large prune go ahead", "spokework approve applyset prod --revision 4f2a9c1"]),
    );
}
