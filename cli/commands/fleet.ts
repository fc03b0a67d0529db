import type { Command } from "commander";
import type { Client } from "../../client/index.js";
import { badInput } from "../../shared/base/errors.js";
import { allowRemovalOption, outputOption, repeated, timeoutOption } from "../flags/options.js";
import type { Flags } from "../flags/verb-flags.js";
import type { RenderFlags } from "../fleet/render.js";
import { examples } from "./examples.js";

async function connected(command: Command, use: (client: Client) => Promise<void>): Promise<void> {
  await (await import("../runtime/connect.js")).withClient(command, use);
}

/** Reads `NAME`, `workset NAME` and `workset/NAME`. */
function workSetName(words: readonly string[]): string {
  const parts = words.flatMap((word) => word.split("/"));
  const [type = "", name = ""] = parts.length === 1 ? ["workset", ...parts] : parts;
  if (parts.length > 2 || !name || !/^(worksets?|ws)$/i.test(type))
    throw badInput("write one WorkSet: NAME or workset NAME");
  return name;
}

export function register(program: Command): void {
  program
    .command("status")
    .summary("show the fleet on one screen")
    .description("Count clusters and works, list the rollouts, and group the failures by cause.")
    .option("-l, --selector <selector>", "only the clusters with these labels")
    .addOption(outputOption("json", "yaml"))
    .addHelpText(
      "after",
      examples(["Everything", "spokework status"], ["One tier", "spokework status -l tier=edge"]),
    )
    .action((flags: Flags, command: Command) =>
      connected(command, async (client) =>
        (await import("../fleet/status.js")).showFleetStatus(client, flags),
      ),
    );

  program
    .command("rollout")
    .description("follow a WorkSet's rollout")
    .command("status")
    .description("Show each stage's progress, and the failures grouped by cause.")
    .argument("<workset...>", "NAME, or workset NAME")
    .option("-w, --watch", "follow it to its end; fail if it halts or rolls back")
    .addOption(timeoutOption().default(0, "no limit"))
    .addOption(outputOption("json", "yaml").conflicts("watch"))
    .addHelpText("after", examples(["Follow a rollout", "spokework rollout status web --watch"]))
    .action((words: string[], flags: Flags, command: Command) => {
      const name = workSetName(words);
      return connected(command, async (client) =>
        (await import("../fleet/rollout-status.js")).showRollout(client, name, flags),
      );
    });

  program
    .command("promote")
    .summary("let a rollout go on to its next stage")
    .description("Let a rollout leave a stage that awaits promotion, or cut its soak short.")
    .argument("<workset...>", "NAME, or workset NAME")
    .option("--stage <name>", "fail unless the rollout is in this stage")
    .addHelpText("after", examples(["The canaries look good", "spokework promote web --stage canary"]))
    .action((words: string[], flags: { stage?: string }, command: Command) => {
      const name = workSetName(words);
      return connected(command, async (client) => {
        const stage = await client.workSets.promote(name, flags);
        const { promotedText, workSetOutcome } = await import("../views/outcomes.js");
        (await import("../output/print.js")).print(workSetOutcome(name, promotedText(stage)));
      });
    });

  program
    .command("render")
    .summary("print what a WorkSet gives one cluster")
    .description("Print the work that a cluster would get, after overrides and substitution.")
    .argument("[workset...]", "NAME, or workset NAME")
    .requiredOption("--cluster <name>", "the cluster whose labels and values to use")
    .option(
      "-f, --filename <path>",
      "take the WorkSet from a file, a folder or -, not from the hub",
      repeated,
    )
    .option("--show-secrets", "do not hide Secret values; needs the editor role")
    .addOption(outputOption("yaml", "json"))
    .addHelpText(
      "after",
      examples(
        ["A stored WorkSet", "spokework render web --cluster edge-1"],
        ["Before applying it", "spokework render -f web.yaml --cluster edge-1"],
      ),
    )
    .action((words: string[], flags: RenderFlags, command: Command) => {
      const name = words.length > 0 ? workSetName(words) : undefined;
      return connected(command, async (client) =>
        (await import("../fleet/render.js")).render(client, name, flags),
      );
    });

  program
    .command("label")
    .summary("change a cluster's labels")
    .description("Set or remove labels of a cluster. WorkSets place their works by them.")
    .usage("cluster NAME KEY=VALUE... KEY-... [options]")
    .argument("<words...>", "cluster, its name, then KEY=VALUE to set and KEY- to remove")
    .addOption(allowRemovalOption())
    .addHelpText(
      "after",
      examples(
        ["Make a cluster a canary", "spokework label cluster edge-1 ring=canary"],
        [
          "Take it out of a tier, with that tier's works",
          "spokework label cluster edge-1 tier- --allow-removal",
        ],
      ),
    )
    .action((words: string[], flags: Flags, command: Command) =>
      connected(command, async (client) =>
        (await import("../fleet/label.js")).labelCluster(client, words, flags.allowRemoval),
      ),
    );
}
