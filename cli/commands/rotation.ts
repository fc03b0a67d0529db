import type { Command } from "commander";
import { examples } from "./examples.js";

export function register(program: Command): void {
  const rotation = program.command("rotation").description("Replace the hub's CA and secret while it runs");
  const load = () => import("../admin/rotation.js");
  rotation
    .command("start")
    .description("Add a new CA and secret to the keys folder; hubs switch once they all have it")
    .requiredOption("--keys <dir>", "the folder that `hub init` filled")
    .addHelpText("after", examples(["Begin a rotation", "spokework rotation start --keys keys"]))
    .action(async (flags) => (await load()).start(flags));
  rotation
    .command("status")
    .description("Show what the rotation still waits for")
    .addOption(rotation.createOption("-o, --output <format>").choices(["table", "json", "yaml"]))
    .addHelpText("after", examples(["Can it be finished?", "spokework rotation status"]))
    .action(async (flags, command: Command) => (await load()).status(flags, command));
  rotation
    .command("finish")
    .description("Retire the previous CA and secret in the keys folder, if nothing needs them any more")
    .requiredOption("--keys <dir>", "the folder in which the rotation was started")
    .option("--force", "do not wait for credentials; they are refused until they are renewed or replaced")
    .addHelpText("after", examples(["End a rotation", "spokework rotation finish --keys keys"]))
    .action(async (flags, command: Command) => (await load()).finish(flags, command));
}
