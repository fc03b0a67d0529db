import { type Command, InvalidArgumentError, Option } from "commander";
import type { ViewFlags } from "../ui/server/serve-view.js";
import { examples } from "./examples.js";

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("It must be a port number, at most 65535.");
}

/** Adds the flags of a command that serves the view. */
export function withViewOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--port <number>", "the view's port on 127.0.0.1; else a free one").argParser(parsePort),
    )
    .option("--no-open", "print the link, and start no browser");
}

export function register(program: Command): void {
  withViewOptions(program.command("ui"))
    .summary("open a live view of the fleet in a browser")
    .description("Serve a live view of the fleet on this machine, with your own credential, until Ctrl-C.")
    .addHelpText(
      "after",
      examples(
        ["Open the view", "spokework ui"],
        ["On a machine that you reach with ssh -L 8080:127.0.0.1:8080", "spokework ui --port 8080 --no-open"],
      ),
    )
    .action(async (flags: ViewFlags, command: Command) =>
      (await import("../ui/server/ui.js")).runUi(flags, command),
    );
}
