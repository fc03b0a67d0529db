import type { Command } from "commander";
import type { DevFlags } from "../local/dev.js";
import { shutdownSignal } from "../runtime/signals.js";
import { examples } from "./examples.js";

export function register(program: Command): void {
  program
    .command("dev")
    .description("run a hub and real clusters on this machine")
    .configureHelp({ showGlobalOptions: false })
    .option("--dir <dir>", "where the data, configs and logs are kept; the same folder resumes", ".spokework")
    .option("--clusters <names>", "control planes to start; else those kept in --dir, else edge-1,edge-2")
    .option(
      "--contexts <names>",
      "contexts of your kubeconfig to attach agents to, in place of control planes",
    )
    .option("--no-pods", "simulate no node, so that workloads get only the statuses that you write")
    .addHelpText(
      "after",
      examples(
        ["Two clusters, until Ctrl-C", "spokework dev"],
        ["Three, in a folder of your choice", "spokework dev --dir /tmp/fleet --clusters canary,eu,us"],
        ["Your own kind clusters", "spokework dev --contexts kind-a,kind-b"],
      ),
    )
    .action(async (flags: DevFlags) => {
      const signal = shutdownSignal();
      await (await import("../local/dev.js")).runDev(flags, signal);
    });

  program
    .command("demo")
    .description("take a one-minute tour on two throwaway clusters")
    .configureHelp({ showGlobalOptions: false })
    .addHelpText("after", examples(["Start, show and remove everything", "spokework demo"]))
    .action(async () => {
      const signal = shutdownSignal();
      await (await import("../demo/demo.js")).runDemo(signal);
    });
}
