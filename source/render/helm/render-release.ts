import { badInput } from "../../../shared/base/errors.js";
import { type JsonObject, textAt } from "../../../shared/base/json.js";
import { scrubText } from "../../../shared/secrets/scrub.js";
import { apiVersionOf } from "../../../shared/work/api-version.js";
import type { Release } from "../../../shared/work/helm-release.js";
import { objectNameOf } from "../../../shared/work/object-name.js";
import type { RenderTarget } from "../../../shared/workset/workload-source.js";
import type { Document } from "../../manifest/read.js";
import type { EntryResult } from "../entry.js";
import { type GeneratedFields, generatedFields } from "../generated-fields.js";
import { plainFile } from "../sops/decrypt.js";
import { digestOf } from "../workspace/file-tree.js";
import { programMessage } from "../workspace/program-messages.js";
import type { Workspace } from "../workspace/workspace.js";
import { type Chart, type ChartCopy, copyChart } from "./chart.js";
import { distinctKinds, type Kind, kindsDefinedBy, unmappedKinds } from "./discovery.js";
import {
  isSecretThatUpgradesWrite,
  namesakeOf,
  outlivesItsTemplate,
  upgradeKeepsValues,
} from "./earlier-objects.js";
import { type AnsweredLookup, findObjects, isLookedUp, type Lookup, lookupWarnings } from "./lookup.js";
import { asInstalled, identityOf, parseHelmOutput } from "./release-objects.js";
import { runTemplate, type TemplateOutput } from "./run-template.js";
import type { Traits } from "./template-scan.js";
import type { Values } from "./values.js";

export interface ReleaseInput {
  chart: Chart;
  release: Release;
  values: Values;
  includeCrds: boolean;
  defaultNamespace: string;
}

interface Job extends ReleaseInput {
  workspace: Workspace;
  copy: ChartCopy;
  traits: Traits;
  target: RenderTarget;
  isUpgrade?: boolean;
}

interface Rendering {
  documents: Document[];
  lookups: AnsweredLookup[];
  warnings: string[];
  /** The kinds that it was told of besides the cluster's own. */
  addedKinds: Kind[];
}

export function needsCluster({ readsCapabilities, looksUp }: Traits): boolean {
  return readsCapabilities || looksUp;
}

/** Helm's text without the private paths, and without what was decrypted or looked up. */
function shownMessage(
  { chart, copy, values }: Job,
  { lookups, valuesNames }: TemplateOutput,
  text: string,
): string {
  const secrets = lookups
    .flatMap(({ found }) => found)
    .filter((object) => textAt(object, "kind") === "Secret");
  const decrypted = [...copy.plaintext, ...values.files].flatMap((file) => file.decrypted);
  const scrubbed = secrets.length > 0 ? scrubText(text, secrets) : text;
  return programMessage(scrubbed, [[copy.folder, chart.title], ...valuesNames], decrypted);
}

function objectsFor(
  { target, release }: Job,
  { apiVersion, kind, namespace, name }: Lookup,
): Promise<JsonObject[]> {
  return target.objects(kind && name ? { release, apiVersion, kind: kind.kind, namespace, name } : undefined);
}

function runOnce(job: Job, addedKinds: readonly Kind[]): Promise<TemplateOutput> {
  const { workspace, copy, traits, target, defaultNamespace } = job;
  const { capabilities, signal } = target;
  // A lookup in the notes decides nothing, and so is given nothing.
  const find = async (lookup: Lookup): Promise<JsonObject[]> =>
    traits.looksUp ? findObjects(await objectsFor(job, lookup), lookup, defaultNamespace) : [];
  const cluster =
    capabilities && needsCluster(traits)
      ? { version: capabilities, kinds: distinctKinds([...capabilities.kinds, ...addedKinds]), find }
      : undefined;
  return runTemplate(workspace, { ...job, chart: copy, cluster, signal });
}

/** How often a chart is rendered again because the kinds that it was told of were wrong. */
const maxCorrections = 3;

/**
 * Helm installs `crds/` first, so a chart sees their kinds. It fails on any other kind that the cluster lacks, but here
 * a template of the same work, or another work, may bring it in time. So the chart is told of those kinds too.
 */
async function renderWithKinds(
  job: Job,
  crdKinds: Kind[],
  usedKinds: Kind[] = [],
  corrections = 0,
): Promise<Rendering> {
  const addedKinds = [...crdKinds, ...usedKinds];
  const output = await runOnce(job, addedKinds);
  const mayCorrect = corrections < maxCorrections;
  const isLog = (line: string): boolean => /^level=|^\S+\.go:\d+:|^WARNING/i.test(line);
  const lines = output.stderr.split("\n").filter((line) => !/^Use --debug flag|contains CRDs/.test(line));
  if (!output.succeeded) {
    const unmapped = unmappedKinds(output.stderr);
    if (unmapped.length > 0 && mayCorrect)
      return renderWithKinds(job, crdKinds, [...usedKinds, ...unmapped], corrections + 1);
    const cause = shownMessage(job, output, lines.filter((line) => !isLog(line)).join("\n"));
    // The template may have failed for want of an object that Helm would have found.
    const missed = lookupWarnings(output.lookups, [], job.defaultNamespace).slice(-1);
    throw badInput(`helm failed: ${[cause, ...missed].join("; ")}`);
  }

  const documents = parseHelmOutput(output.stdout.toString());
  const defined = documents.flatMap(({ value }) => kindsDefinedBy(value));
  const isAmong = (kinds: Kind[], { group, kind }: Kind): boolean =>
    kinds.some((other) => other.group === group && other.kind === kind);
  // The rest belong to subcharts that the values turn off.
  const brought = crdKinds.filter((kind) => isAmong(defined, kind));
  if (brought.length < crdKinds.length && job.traits.readsCapabilities && mayCorrect)
    return renderWithKinds(job, brought, usedKinds, corrections + 1);

  const awaited = distinctKinds(usedKinds).filter((kind) => !isAmong(defined, kind));
  const warnings = [
    ...lines.filter(isLog).map((line) => shownMessage(job, output, line.replace(/^level=\w+ msg=/, ""))),
    ...awaited.map(
      (kind) => `it uses ${kind.kind} of ${apiVersionOf(kind)}, which a cluster does not serve yet`,
    ),
  ];
  return { documents, lookups: job.traits.looksUp ? output.lookups : [], warnings, addedKinds };
}

/** A second render shows what is drawn at random. Clusters with the same input and the same findings share the answer. */
function findGenerated(job: Job, first: Rendering): Promise<GeneratedFields> {
  const { workspace, chart, release, values, includeCrds } = job;
  const key = [
    ...[
      chart.digest,
      release,
      includeCrds,
      values.flags,
      digestOf(values.files.map(({ content }) => content)),
    ],
    first.documents.map(({ place }) => place),
    first.lookups.map(({ found }) => found.map(({ data }) => Object.keys(data ?? {}))),
  ];
  return workspace.once(["generated fields", key], async () => {
    const objects = installed(job, first.documents).map(({ value }) => value);
    return generatedFields(objects, await renderAgain(job, first));
  });
}

async function renderAgain(job: Job, { addedKinds }: Rendering): Promise<JsonObject[]> {
  const output = await runOnce(job, addedKinds);
  if (!output.succeeded) {
    const cause = shownMessage(job, output, output.stderr);
    throw badInput(
      `helm failed${job.isUpgrade ? " to render the upgrade of the chart's Secrets" : ""}: ${cause}`,
    );
  }
  return installed(job, parseHelmOutput(output.stdout.toString())).map(({ value }) => value);
}

interface Objects {
  documents: Document[];
  generated: GeneratedFields;
}

/** Where only an upgrade keeps a Secret's values, takes every object with generated values from an upgrade. */
async function keepingInstalledValues(job: Job, rendering: Rendering, install: Objects): Promise<Objects> {
  const { target, release, defaultNamespace } = job;
  const twinOf = (object: JsonObject, others: readonly JsonObject[]): JsonObject | undefined =>
    namesakeOf(object, others, defaultNamespace);
  const secrets = install.documents
    .map(({ value }) => value)
    .filter((object, index) => install.generated.has(index) && isSecretThatUpgradesWrite(object));
  let earlier: JsonObject[] = [];
  for (const secret of secrets) {
    const { kind, namespace, name } = objectNameOf(secret, defaultNamespace);
    earlier = await target.objects(name ? { release, apiVersion: "v1", kind, namespace, name } : undefined);
  }
  if (!secrets.some((secret) => twinOf(secret, earlier))) return install;

  const renderUpgrade = (): Promise<JsonObject[]> => renderAgain({ ...job, isUpgrade: true }, rendering);
  const upgrade = await renderUpgrade();
  const keeps = secrets.some((secret) => {
    const before = twinOf(secret, earlier);
    return before && upgradeKeepsValues(before, secret, twinOf(secret, upgrade));
  });
  if (!keeps) return install;

  const stillGenerated = generatedFields(upgrade, await renderUpgrade());
  const generated: GeneratedFields = new Map(install.generated);
  const documents = install.documents.map((document, index) => {
    const value = generated.has(index) && twinOf(document.value, [...upgrade, ...earlier]);
    if (!value) return document;
    const fields = stillGenerated.get(upgrade.indexOf(value));
    if (fields) generated.set(index, fields);
    else generated.delete(index);
    return { ...document, value };
  });
  return { documents, generated };
}

/** The objects that the chart has left out because it found them, and that Helm would leave on the cluster. */
async function foundAndOmitted(job: Job, { lookups }: Rendering, objects: JsonObject[]): Promise<Document[]> {
  const { release, defaultNamespace } = job;
  const kept = new Set<JsonObject>();
  for (const lookup of lookups.filter(({ name, found }) => name && found.length > 0)) {
    const matches = (object: JsonObject): boolean => isLookedUp(object, lookup, defaultNamespace);
    const earlier = !objects.some(matches) && (await objectsFor(job, lookup)).find(matches);
    if (earlier && outlivesItsTemplate(earlier, release)) kept.add(earlier);
  }
  return installed(
    job,
    Array.from(kept, (value) => ({ value, place: "the previous generation" })),
  );
}

function installed({ release, defaultNamespace, copy, includeCrds }: Job, documents: Document[]): Document[] {
  return asInstalled(
    documents,
    release,
    defaultNamespace,
    new Set(includeCrds ? copy.crds.map(identityOf) : []),
  );
}

/** The objects of a release on one cluster. */
export async function renderRelease(
  workspace: Workspace,
  input: ReleaseInput,
  target: RenderTarget,
): Promise<EntryResult> {
  const { chart, release, values, includeCrds, defaultNamespace } = input;
  const copy = await copyChart(workspace, chart);
  const traits = copy.traits([...values.files.map(({ content }) => content.toString()), ...values.flags]);
  if (needsCluster(traits) && !target.capabilities) {
    throw badInput(
      "an encrypted file or a cluster's value has a template that uses lookup or .Capabilities; move it to a plain values file",
    );
  }
  const job = { ...input, workspace, copy, traits, target };
  const rendering = await renderWithKinds(job, includeCrds ? copy.crds.flatMap(kindsDefinedBy) : []);
  const install: Objects = {
    documents: installed(job, rendering.documents),
    generated: traits.generates ? await findGenerated(job, rendering) : new Map(),
  };
  const { documents, generated } = traits.asksForHistory
    ? await keepingInstalledValues(job, rendering, install)
    : install;
  const objects = documents.map(({ value }) => value);

  const warnings = [
    ...chart.warnings,
    ...rendering.warnings,
    ...lookupWarnings(rendering.lookups, objects, defaultNamespace),
  ];
  if (traits.asksForHistory)
    warnings.push(
      "it reads .Release.IsUpgrade, IsInstall or Revision, and every render is an install of revision 1",
    );
  if (copy.unsafeSchema)
    warnings.push(
      `its values are not validated: ${copy.unsafeSchema} refers to a file or an address that may not be read`,
    );
  const settings = plainFile(
    "release",
    Buffer.from([release.name, release.namespace, ...values.flags].join("\n")),
  );
  return {
    documents: [...documents, ...(await foundAndOmitted(job, rendering, objects))],
    plaintext: [...copy.plaintext, ...values.files, settings],
    perCluster: rendering.lookups.length > 0 || install.generated.size > 0,
    generated,
    lookups: rendering.lookups,
    warnings,
  };
}
