import type { Command } from "commander";
import { repeated } from "../flags/options.js";
import type { ImportFlags } from "../import/import.js";
import { examples } from "./examples.js";

export function register(program: Command): void {
  program
    .command("import")
    .summary("print Spokework documents for those of Argo CD or OCM")
    .description(
      "Print Spokework documents for Argo CD's Applications and ApplicationSets, and OCM's ManifestWorkReplicaSets. " +
        "Each field without a counterpart is named on stderr. No hub is contacted.",
    )
    .configureHelp({ showGlobalOptions: false })
    .requiredOption("-f, --filename <path...>", "files, folders (read recursively), or - for stdin")
    .option("--repo <dir>", "the checkout of the git repository that the Applications refer to", ".")
    .option(
      "--destination <from=cluster>",
      "the cluster for an Argo CD destination's name or server; may be repeated",
      repeated,
    )
    .addHelpText(
      "after",
      examples(
        ["In the root of the repository that Argo CD follows", "spokework import -f apps/ > fleet.yaml"],
        [
          "From a running Argo CD",
          "kubectl -n argocd get applications -o yaml | spokework import -f - --destination in-cluster=edge-1",
        ],
        ["From OCM", "spokework import -f replica-set.yaml -f placement.yaml"],
      ),
    )
    .action(async (flags: ImportFlags) => (await import("../import/import.js")).runImport(flags));
}
