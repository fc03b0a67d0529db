import { Command } from "commander";
import { version } from "../../shared/process/version.js";
import { refuseRepeatedFlags } from "../flags/options.js";
import { plain } from "../output/plain.js";
import { register as access } from "./access.js";
import { register as agent } from "./agent.js";
import { register as apply } from "./apply.js";
import { register as completion } from "./completion.js";
import { register as control } from "./control.js";
import { register as dev } from "./dev.js";
import { examples } from "./examples.js";
import { register as fleet } from "./fleet.js";
import { register as follow } from "./follow.js";
import { register as hub } from "./hub.js";
import { register as importing } from "./import.js";
import { register as inspect } from "./inspect.js";
import { register as login } from "./login.js";
import { register as operations } from "./operations.js";
import { register as rotation } from "./rotation.js";
import { register as ui } from "./ui.js";

/** The sections of `--help`, with an entry for each file in commands/. */
const commandGroups: Record<string, ((program: Command) => void)[]> = {
  "Try it:": [dev],
  "Works:": [apply, inspect, control],
  "Fleets:": [ui, fleet, follow, importing],
  "Administration:": [login, access, operations, rotation],
  "Servers:": [hub, agent],
  "Shells and editors:": [completion],
};

function summaryOf(command: Command): string {
  return (command.summary() || command.description()).replace(/^./, (first) => first.toLowerCase());
}

export function createProgram(): Command {
  const program = new Command("spokework")
    .description("Deliver Kubernetes manifests to many clusters, and learn what happened to each object.")
    .version(version)
    .option("--config <file>", "client config; else $SPOKEWORK_CONFIG, else ~/.config/spokework/config.yaml")
    .configureHelp({
      showGlobalOptions: true,
      subcommandTerm: (command) => command.name(),
      subcommandDescription: summaryOf,
    })
    .configureOutput({ outputError: (text, write) => write(`${plain(text.trim())}\n`) })
    .exitOverride();
  for (const [heading, groups] of Object.entries(commandGroups)) {
    program.commandsGroup(heading);
    for (const register of groups) register(program);
  }
  refuseRepeatedFlags(program);
  return program
    .helpCommand("help [command]", "show a command's flags and examples")
    .addHelpText(
      "after",
      examples(
        ["A hub and two clusters on this machine", "spokework dev --clusters edge-1,edge-2"],
        [
          "Put a folder of manifests on one",
          "spokework apply -f manifests/ --name web --cluster edge-1 --wait",
        ],
        ["See what happened to each object", "spokework describe work web --cluster edge-1"],
      ),
    );
}
