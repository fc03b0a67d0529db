#!/usr/bin/env node
import { CommanderError } from "commander";
import { withChartVersion } from "./commands/apply.js";
import { createProgram } from "./commands/program.js";
import { commandsFor } from "./output/command-lines.js";
import { printError } from "./output/print.js";

// A reader that has seen enough, such as `head`, is no failure, and no reason to stop half-way through an apply.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  printError(`cannot write the output: ${error.message}`);
  process.exit(1);
});
process.stderr.on("error", () => undefined);

const program = createProgram();
try {
  await program.parseAsync(withChartVersion(process.argv));
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    const { reportFailure } = await import("./runtime/exit-status.js");
    const status = reportFailure(error, commandsFor(program));
    process.exitCode ||= status;
  }
}
// grpc-js cannot call off a handshake, whose socket would keep the command from ending.
setTimeout(() => process.stdout.write("", () => process.stderr.write("", () => process.exit())), 500).unref();
