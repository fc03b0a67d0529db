import { type Command, Option } from "commander";
import type { ApplyFlags } from "../apply/batch.js";
import {
  allowRemovalOption,
  clusterOption,
  repeated,
  signOption,
  timeoutOption,
  wholeNumber,
} from "../flags/options.js";
import { examples } from "./examples.js";

/** `diff` takes the same input as `apply`, so that it shows what that command line would do. */
function withInput(command: Command): Command {
  return command
    .option("-f, --filename <path...>", "files, folders (read recursively), or - for stdin")
    .option("--helm <chart>", "a chart: its folder, its archive, oci://…, or its name in --repo")
    .option("-k, --kustomize <folder>", "a Kustomize overlay")
    .option("--name <name>", "the work that a chart, an overlay and plain manifests become")
    .addOption(clusterOption())
    .addOption(
      new Option(
        "--selector <labels>",
        "make a WorkSet for the clusters that match, such as tier=edge",
      ).conflicts("cluster"),
    )
    .option("-n, --namespace <namespace>", "for namespaced objects that name none; else `default`")
    .option("--label <key=value>", "a label for the work; may be repeated", repeated)
    .option("--create-namespace", "create that namespace, and never prune it")
    .option("--adopt", "make objects that already exist the work's own")
    .option("--fail-on-shared-resource", "refuse an object that another work holds")
    .option("--recreate-on-immutable", "delete and re-create an object whose immutable field changed")
    .optionsGroup("Rendering:")
    .option("--repo <url>", "the chart's repository")
    .option("--chart-version <version>", "the chart's version; with --helm, --version means this too")
    .option("--release-name <name>", "the chart's release name; else --name")
    .option("--values <file>", "a values file for the chart, or - for stdin; may be repeated", repeated)
    .option("--set <key=value>", "a value for the chart, as in Helm; may be repeated", repeated)
    .option("--set-string <key=value>", "the same, always as a string", repeated)
    .option("--root <folder>", "read only under this folder; else the git checkout")
    .option("--restricted", "for files that nobody has reviewed: contact only the allowed repositories")
    .option("--allow-repository <url>", "with --restricted; may be repeated", repeated)
    .option("--allow-decrypted-outside-secrets", "accept a value that SOPS decrypted outside a Secret")
    .optionsGroup("Apply sets:")
    .addOption(
      new Option(
        "--applyset <name>",
        "the set that the documents belong to; only changed ones are stored",
      ).conflicts("expectedGeneration"),
    )
    .option("--prune", "with --applyset: delete the members that the input no longer has")
    .option("--take-over", "accept that a document belongs to another apply set")
    .optionsGroup("Options:")
    .addOption(allowRemovalOption());
}

/** Helm's users write `--version`, which Commander would take for the program's wherever it stands. */
export function withChartVersion(argv: readonly string[]): string[] {
  const hasChart = argv.some((word) => /^--helm(=|$)/.test(word));
  return argv.map((word) => (hasChart ? word.replace(/^--version(?==|$)/, "--chart-version") : word));
}

export function register(program: Command): void {
  withInput(program.command("apply"))
    .summary("send manifests to a cluster")
    .description(
      "Store a chart, an overlay or plain manifests as one work or WorkSet, or ManifestWork, Cluster, WorkSet and Team documents as they are. Everything is checked before anything is stored.",
    )
    .option("--wait", "wait until the work is Applied; fail early on an error that only a person can end")
    .addOption(timeoutOption())
    .option("--dry-run", "store nothing, and show what would change")
    .addOption(signOption())
    .option(
      "--expected-generation <number>",
      "fail unless the work is at this generation; 0 for a new one",
      wholeNumber(0),
    )
    .option("--source-uri <uri>", "where the files came from; else their git remote")
    .option("--source-revision <revision>", "their version; else their git commit")
    .addHelpText(
      "after",
      examples(
        ["A folder as one work", "spokework apply -f manifests/ --name web --cluster edge-1 --wait"],
        [
          "A Helm chart on a fleet",
          "spokework apply --helm ./chart --values prod.yaml --name shop -n shop --selector tier=edge",
        ],
        ["ManifestWorks, which name their own clusters", "spokework apply -f works.yaml"],
        ["A folder, deleting what it no longer has", "spokework apply -f fleet/ --applyset prod --prune"],
      ),
    )
    .action(async (flags: ApplyFlags, command: Command) =>
      (await import("../apply/apply.js")).apply(flags, command),
    );

  withInput(program.command("diff"))
    .summary("show what `apply` would change")
    .description(
      "Ask the agent what `apply` would create, change and prune. Nothing is stored or written. Exit status: 0 same, 1 different, 2 error.",
    )
    .addOption(
      new Option(
        "-o, --output <format>",
        "markdown: a pull request's comment, on the works that change",
      ).choices(["text", "markdown"]),
    )
    .addHelpText(
      "after",
      examples(
        ["Before an apply", "spokework diff -f manifests/ --name web --cluster edge-1"],
        ["A Kustomize overlay", "spokework diff -k overlays/edge --name web --cluster edge-1"],
        ["A comment for a pull request", "spokework diff -f fleet/ --restricted -o markdown"],
      ),
    )
    .action(async (flags: ApplyFlags, command: Command) =>
      (await import("../apply/apply.js")).diff(flags, command),
    );
}
