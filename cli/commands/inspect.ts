import type { Command } from "commander";
import { clusterOption, outputOption, repeated, timeoutOption, wholeNumber } from "../flags/options.js";
import { verbCommand } from "../nouns/dispatch.js";
import { examples } from "./examples.js";

/** The verbs that only read. */
export function register(program: Command): void {
  verbCommand(program, "get")
    .summary("list works, WorkSets or clusters, or print one")
    .description(
      "List works, WorkSets or clusters, or print one. Without --cluster, works come from every cluster.",
    )
    .addOption(clusterOption())
    .option("-A, --all-clusters", "look on every cluster, which is the default")
    .addOption(outputOption("table", "wide", "json", "yaml", "name"))
    .option("-l, --selector <selector>", "by label, such as 'app=web,tier in (edge)'")
    .option("-w, --watch", "then print each change")
    .option("--show-secrets", "do not hide Secret values in a work's spec; needs the editor role")
    .optionsGroup("Queries across the fleet:")
    .option("--cluster-selector <selector>", "works on the clusters with these labels")
    .option("--workset <name>", "works that this WorkSet owns")
    .option("--team <name>", "works or events that belong to this team")
    .option("--image <pattern>", "works that run this container image, such as 'nginx:1.25*'")
    .option("--condition <condition>", "Ready, Ready=False or Ready!=True; may be repeated", repeated)
    .option("--error <type>", "works with such an error, such as ApplyConflict; may be repeated", repeated)
    .option("--manager <name>", "works in conflict with this field manager")
    .option(
      "--resource <object>",
      "works that hold KIND[.GROUP][/[NAMESPACE/]NAME], which the three flags above are then about",
    )
    .optionsGroup("Events:")
    .option("--type <type>", "events of this type, such as RolloutHalted; may be repeated", repeated)
    .option("--since <duration>", "events of the last 10m, 2h or so")
    .addHelpText(
      "after",
      examples(
        ["Every work on every cluster", "spokework get works"],
        [
          "One work, with its spec and the status of each object",
          "spokework get work web --cluster edge-1 -o yaml",
        ],
        [
          "Where is this Deployment not Ready?",
          "spokework get works --resource Deployment/shop/web --condition Ready!=True",
        ],
        ["Where does this image run?", "spokework get works --image 'nginx:1.25*'"],
        ["Follow the canary clusters", "spokework get clusters -l ring=canary --watch"],
        [
          "What has failed, recovered or halted today, and what does next",
          "spokework get events --since 24h --watch",
        ],
      ),
    );

  verbCommand(program, "describe", { many: true })
    .summary("show each object, what is wrong, and how to fix it")
    .description("Show each object of a work, why it fails or waits, and the command that would end that.")
    .addOption(clusterOption())
    .addHelpText(
      "after",
      examples(
        ["Why is this work not Applied?", "spokework describe work web --cluster edge-1"],
        ["A cluster's agent, pause and sync windows", "spokework describe cluster edge-1"],
      ),
    );

  verbCommand(program, "wait", { many: true })
    .summary("wait for a condition")
    .description("Wait until a condition is True at the newest generation, on a cluster that is in touch.")
    .addOption(clusterOption())
    .option(
      "--for <condition>",
      "Applied (the default), Available, Ready, Paused, Complete, Deleted or condition=NAME; for a cluster, Connected",
    )
    .option("--fail-fast", "give up on an error that only a person can end, as `apply --wait` does")
    .addOption(timeoutOption())
    .addHelpText(
      "after",
      examples(
        [
          "Until every object is healthy",
          "spokework wait work web --cluster edge-1 --for Ready --timeout 5m",
        ],
        ["Until a new cluster's agent has joined", "spokework wait cluster edge-2 --for Connected"],
      ),
    );

  verbCommand(program, "history")
    .summary("list the kept generations")
    .description("List the kept generations with their author, source and outcome, or print the spec of one.")
    .addOption(clusterOption())
    .addOption(outputOption("table", "wide", "json", "yaml"))
    .option("--generation <number>", "print this generation, with its spec", wholeNumber(1))
    .option("--show-secrets", "do not hide Secret values in that spec; needs the editor role")
    .addHelpText(
      "after",
      examples(
        ["Who changed this work, and from which commit?", "spokework history work web --cluster edge-1"],
        ["What generation 2 held", "spokework history work web --cluster edge-1 --generation 2"],
      ),
    );
}
