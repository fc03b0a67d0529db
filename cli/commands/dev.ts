import type { Command } from "commander";
import { badInput } from "../../shared/base/errors.js";
import type { DevFlags } from "../local/dev.js";
import { shutdownSignal } from "../runtime/signals.js";
import type { ViewFlags } from "../ui/server/serve-view.js";
import { examples } from "./examples.js";
import { withViewOptions } from "./ui.js";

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

  const demo = program
    .command("demo")
    .option("--ui", "in place of the tour, keep a sample fleet running in the web view");
  withViewOptions(demo)
    .description("take a one-minute tour on two throwaway clusters")
    .configureHelp({ showGlobalOptions: false })
    .addHelpText(
      "after",
      examples(
        ["Start, show and remove everything", "spokework demo"],
        ["Look at a fleet in a browser, until Ctrl-C", "spokework demo --ui"],
      ),
    )
    .action(async (flags: ViewFlags & { ui?: boolean }) => {
      if (!flags.ui && (flags.port !== undefined || !flags.open))
        throw badInput("--port and --no-open need --ui");
      const signal = shutdownSignal();
      const { runDemo, runViewDemo } = await import("../demo/demo.js");
      await (flags.ui ? runViewDemo(flags, signal) : runDemo(signal));
    });
}
