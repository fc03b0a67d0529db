import { badInput, placed } from "../../../shared/base/errors.js";
import { quote } from "../../../shared/base/suggest.js";
import type { Release } from "../../../shared/work/helm-release.js";
import { dnsLabel, dnsSubdomain } from "../../../shared/work/names.js";
import { type ClusterInputs, referencesIn } from "../../../shared/workset/substitution.js";
import { shown } from "../../manifest/files.js";
import { type Entry, type EntryContext, openInput } from "../entry.js";
import type { HelmOptions } from "../from.js";
import { fillPath, fillText, hasPlaceholder } from "../placeholders.js";
import { readChart } from "./chart.js";
import { isUrl, type RemoteChart, titleOf } from "./pull.js";
import { needsCluster, renderRelease } from "./render-release.js";
import { openValues } from "./values.js";

/** Goes by what the document says, so that no cluster's value can turn a path into a URL. */
export function isRemote({ chart, repo }: HelmOptions): boolean {
  return repo !== undefined || isUrl(chart);
}

function checkVersion(options: HelmOptions): void {
  const { chart, repo, version } = options;
  const isVersioned = repo !== undefined || chart.startsWith("oci://");
  // Helm would take the newest, and so change the work by itself.
  if (isVersioned && !version && !/^oci:\/\/[^/]+\/.*[:@]/.test(chart))
    throw badInput(`${titleOf(options)}: a chart from a repository or a registry needs a version`);
  if (!isVersioned && version)
    throw badInput(`${shown(chart)}: a version applies only to a chart from a repository or a registry`);
}

function locationOf(options: HelmOptions, base: string, cluster: ClusterInputs): string | RemoteChart {
  if (!isRemote(options)) return fillPath(base, options.chart, cluster);
  const filled = (text: string | undefined): string | undefined =>
    text &&
    fillText(text, cluster, (value, reference) => {
      if (/^\w[\w.+-]*$/.test(value)) return value;
      throw badInput(`${reference} must be one name or version here, and not ${quote(value)}`);
    });
  return { chart: filled(options.chart) ?? "", repo: filled(options.repo), version: filled(options.version) };
}

function releaseOf(options: HelmOptions, { workName, defaultNamespace }: EntryContext): Release {
  const { releaseName: name = workName, namespace = defaultNamespace } = options;
  if (hasPlaceholder([namespace, defaultNamespace]))
    throw badInput(
      "a release has one namespace on all clusters, so it and defaultNamespace take no placeholder",
    );
  if (namespace.length > 63 || !dnsLabel.test(namespace))
    throw badInput(`${quote(namespace)} is not a namespace's name`);
  return { name: hasPlaceholder(name) ? name : checkedReleaseName(name), namespace };
}

function checkedReleaseName(name: string): string {
  if (name.length <= 53 && dnsSubdomain.test(name)) return name;
  throw badInput(
    `the release name ${quote(name)} must be a DNS name of at most 53 characters; set releaseName`,
  );
}

/** `helm:` names a chart and its values. */
export async function openHelmEntry(options: HelmOptions, context: EntryContext): Promise<Entry> {
  const { workspace, base, defaultNamespace } = context;
  checkVersion(options);
  const release = releaseOf(options, context);
  const values = await openValues(options, context);
  const charts = await openInput(
    [options.chart, options.repo ?? "", options.version ?? ""],
    async (cluster) => readChart(workspace, locationOf(options, base, cluster)),
  );
  const traits = charts.fixed?.traits(values.fixedTexts);
  const hasUnreadValues = values.inputs.some(({ fixed }) => !fixed);
  const { values: inline = {}, set = [], setString = [], skipCrds = false } = options;
  return {
    description:
      `helm ${charts.fixed?.nameAndVersion ?? `${titleOf(options)} ${options.version ?? ""}`}`.trim(),
    inputs: [charts, ...values.inputs],
    settings: { ...release, inline, set, setString, skipCrds },
    valueReferences: [...values.references, ...referencesIn(release.name, true)],
    usesCapabilities: !traits || needsCluster(traits) || (traits.usesTpl && hasUnreadValues),
    release,
    async render(target) {
      const chart = await charts.forCluster(target.cluster);
      const name = checkedReleaseName(fillText(release.name, target.cluster));
      const input = { chart, release: { ...release, name }, defaultNamespace, includeCrds: !skipCrds };
      const result = await renderRelease(
        workspace,
        { ...input, values: await values.forCluster(target.cluster) },
        target,
      ).catch((error: unknown) => Promise.reject(placed(shown(chart.title), error)));
      return { ...result, warnings: result.warnings?.map((warning) => `${shown(chart.title)}: ${warning}`) };
    },
  };
}
