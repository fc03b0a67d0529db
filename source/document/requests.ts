import { resolve } from "node:path";
import { create, type DescMessage, equals, type MessageShape } from "@bufbuild/protobuf";
import {
  type ApplyClusterRequest,
  ApplyClusterRequestSchema,
  ClusterSpecSchema,
} from "../../proto/gen/spokework/v1/cluster_pb.js";
import {
  type ApplyWorkSetRequest,
  ApplyWorkSetRequestSchema,
  type WorkSetSpec,
  WorkSetSpecSchema,
} from "../../proto/gen/spokework/v1/fleet_pb.js";
import {
  type ApplyNotifierRequest,
  ApplyNotifierRequestSchema,
  NotifierSpecSchema,
} from "../../proto/gen/spokework/v1/notifier_pb.js";
import { WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import {
  type ApplyTeamRequest,
  ApplyTeamRequestSchema,
  TeamSpecSchema,
} from "../../proto/gen/spokework/v1/team_pb.js";
import { type ApplyWorkRequest, ApplyWorkRequestSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { at, badInput, messageOf, placed } from "../../shared/base/errors.js";
import {
  canonicalJson,
  encodeJson,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  valueAt,
} from "../../shared/base/json.js";
import { quote } from "../../shared/base/suggest.js";
import { normalizeSpec } from "../../shared/validation/normalize-spec.js";
import { validateMessage } from "../../shared/validation/proto-options.js";
import { checkTeamSpec } from "../../shared/validation/team-spec.js";
import { addPlannedDependencies, refuseCyclesWithin } from "../../shared/work/planned-dependencies.js";
import { normalizeWorkSetSpec } from "../../shared/workset/normalize.js";
import { type Document, withoutLists } from "../manifest/lists.js";
import { agreed, type DocumentFlags, labelsWithFlags, specWithFlags } from "./flags.js";
import { fromOf, type PlacedFrom } from "./from.js";
import { type Kind, kindOf, type Metadata, readMetadata } from "./kinds.js";
import { messageFromDocument, refuseUnknownFields } from "./message.js";
import { type PlacedSpec, readSpec, withManifests } from "./spec.js";
import { skippedHookWarnings, specWarnings } from "./warnings.js";

export type { DocumentFlags };

export interface Requests {
  clusters: ApplyClusterRequest[];
  teams: ApplyTeamRequest[];
  works: ApplyWorkRequest[];
  workSets: ApplyWorkSetRequest[];
  notifiers: ApplyNotifierRequest[];
  /** The works and WorkSets that have `workload.from`. They are complete and normalised only once it is rendered. */
  unrendered: Map<ApplyWorkRequest | ApplyWorkSetRequest, PlacedFrom>;
  warnings: string[];
}

/** What to send for these documents, checked and normalised. The plain manifests make one work or WorkSet. */
export async function toRequests(
  documents: readonly Document[],
  flags: DocumentFlags = {},
): Promise<Requests> {
  const ours: [Kind, Document][] = [];
  const plain: Document[] = [];
  for (const document of documents) {
    const kind = at(document.place, () => kindOf(document.value));
    if (kind) ours.push([kind, document]);
    else plain.push(document);
  }

  const requests: Requests = {
    clusters: [],
    teams: [],
    works: [],
    workSets: [],
    notifiers: [],
    unrendered: new Map(),
    warnings: [],
  };
  const earlier = new Map<string, { request: unknown; place: string; sources: string }>();
  /** False for a copy of an earlier request. */
  function add<Schema extends DescMessage>(
    list: MessageShape<Schema>[],
    schema: Schema,
    request: MessageShape<Schema>,
    title: string,
    place: string,
    from?: PlacedFrom,
  ): boolean {
    const twin = earlier.get(title);
    const sources = from ? canonicalJson([resolve(from.base ?? "."), from.entries as unknown as Json]) : "";
    if (!twin) {
      earlier.set(title, { request, place, sources });
      list.push(request);
    } else if (twin.sources !== sources || !equals(schema, request, twin.request as MessageShape<Schema>)) {
      throw badInput(`${place}: ${title} is a duplicate that differs from the one at ${twin.place}`);
    }
    return !twin;
  }
  function addWork(request: ApplyWorkRequest, place: string, from?: PlacedFrom): void {
    const title = `the work ${quote(request.name)} on ${request.cluster}`;
    if (add(requests.works, ApplyWorkRequestSchema, request, title, place, from) && from)
      requests.unrendered.set(request, from);
    if (request.spec && !from)
      requests.warnings.push(...specWarnings(request.spec).map((warning) => `${place}: ${warning}`));
  }
  function addWorkSet(request: ApplyWorkSetRequest, place: string, from?: PlacedFrom): void {
    const title = `the WorkSet ${quote(request.name)}`;
    if (add(requests.workSets, ApplyWorkSetRequestSchema, request, title, place, from) && from)
      requests.unrendered.set(request, from);
    const skipped = skippedHookWarnings(request.spec?.template);
    requests.warnings.push(...skipped.map((warning) => `${place}: ${warning}`));
  }

  // When there are plain manifests, --name names their work and does not apply to the other documents.
  const hasPlain = plain.length > 0 || flags.from !== undefined;
  const documentFlags = hasPlain ? { ...flags, name: undefined } : flags;
  for (const [kind, document] of ours) {
    const { value, place } = document;
    const metadata = at(place, () => readMetadata(value, kind));
    const from = fromOf(document);
    if (kind === "ManifestWork") {
      const request = await workRequest(metadata, readSpec(value.spec, document), document, {
        ...documentFlags,
        from,
      });
      addWork(request, place, from);
    } else if (kind === "Notifier") {
      const request = await within(place, notifierRequest(metadata, document, documentFlags));
      add(
        requests.notifiers,
        ApplyNotifierRequestSchema,
        request,
        `the Notifier ${quote(request.name)}`,
        place,
      );
    } else if (kind === "Cluster") {
      const request = await within(place, clusterRequest(metadata, document));
      add(requests.clusters, ApplyClusterRequestSchema, request, `the Cluster ${quote(request.name)}`, place);
    } else if (kind === "Team") {
      const request = await within(place, teamRequest(metadata, document));
      add(requests.teams, ApplyTeamRequestSchema, request, `the Team ${quote(request.name)}`, place);
    } else {
      const spec = at(place, () => readWorkSetSpec(value));
      const written = Object(valueAt(value, "spec", "template"));
      addWorkSet(
        await within(place, workSetRequest(metadata, spec, written, { ...documentFlags, from })),
        place,
        from,
      );
    }
  }
  if (hasPlain) {
    const place = plain[0]?.place ?? "the command line";
    const placedSpec = withManifests(create(WorkSpecSchema), plain);
    const needs = flags.from ? "a chart or an overlay needs" : `${place}: plain manifests need`;
    if (!flags.name) throw badInput(`${needs} a name for ${flags.from ? "its" : "their"} work: give --name`);
    const metadata = { name: "", namespace: "", labels: {}, annotations: {} };
    if (flags.selector) {
      // Only so that an error names the file of a manifest.
      if (plain.length > 0) await normalizeSpec(specWithFlags(placedSpec.spec, {}, flags), placedSpec.places);
      const spec = create(WorkSetSpecSchema, { clusterSelector: flags.selector, template: placedSpec.spec });
      const request = await within(`workset ${quote(flags.name)}`, workSetRequest(metadata, spec, {}, flags));
      addWorkSet(request, place, flags.from);
    } else if (flags.cluster) {
      const document = { value: {}, place: `work ${quote(flags.name)}` };
      addWork(await workRequest(metadata, placedSpec, document, flags), place, flags.from);
    } else throw badInput(`${needs} a cluster: give --cluster, or --selector for a fleet`);
  } else if (flags.selector) {
    throw badInput(
      "--selector is for a chart, an overlay or plain manifests; a document names its own clusters",
    );
  }
  refuseIdleFlags(requests, flags);
  refuseCyclesWithin(requests.works, requests.workSets);
  addPlannedDependencies(requests.works, requests.workSets);
  return requests;
}

function within<Result>(place: string, result: Promise<Result>): Promise<Result> {
  return result.catch((error: unknown) => Promise.reject(placed(place, error)));
}

async function workRequest(
  metadata: Metadata,
  { spec, places }: PlacedSpec,
  { value, place }: Document,
  flags: DocumentFlags,
): Promise<ApplyWorkRequest> {
  const request = at(place, () => {
    const name = agreed("metadata.name", metadata.name, "--name", flags.name);
    const cluster = agreed(
      "the cluster (metadata.namespace)",
      metadata.namespace,
      "--cluster",
      flags.cluster,
    );
    if (!name) throw badInput("the ManifestWork has no name: set metadata.name or give --name");
    if (!cluster)
      throw badInput("the ManifestWork names no cluster: set metadata.namespace or give --cluster");
    const labels = labelsWithFlags(metadata.labels, flags);
    return create(ApplyWorkRequestSchema, {
      name,
      cluster,
      labels,
      annotations: metadata.annotations,
      spec: specWithFlags(spec, Object(value.spec), flags),
    });
  });
  await within(place, validateMessage(ApplyWorkRequestSchema, request));
  if (flags.from) return request;
  request.spec = await normalizeSpec(request.spec ?? spec, places).catch((error: unknown) => {
    const hasPlace = places.some((known) => messageOf(error).startsWith(`${known}: `));
    throw hasPlace ? error : placed(place, error);
  });
  return request;
}

async function clusterRequest({ name, labels }: Metadata, { value }: Document): Promise<ApplyClusterRequest> {
  const spec = messageFromDocument(ClusterSpecSchema, value.spec, "spec");
  const request = create(ApplyClusterRequestSchema, { name, labels, spec });
  await validateMessage(ApplyClusterRequestSchema, request);
  return request;
}

async function teamRequest({ name }: Metadata, { value }: Document): Promise<ApplyTeamRequest> {
  const request = create(ApplyTeamRequestSchema, {
    name,
    spec: messageFromDocument(TeamSpecSchema, value.spec, "spec"),
  });
  await validateMessage(ApplyTeamRequestSchema, request);
  checkTeamSpec(request.spec);
  return request;
}

async function notifierRequest(
  metadata: Metadata,
  { value }: Document,
  flags: DocumentFlags,
): Promise<ApplyNotifierRequest> {
  if (flags.cluster)
    throw badInput("--cluster does not apply to a Notifier, whose clusterSelector picks its clusters");
  const name = agreed("metadata.name", metadata.name, "--name", flags.name);
  const spec = messageFromDocument(NotifierSpecSchema, value.spec, "spec");
  const request = create(ApplyNotifierRequestSchema, { name, spec });
  await validateMessage(ApplyNotifierRequestSchema, request);
  return request;
}

function readWorkSetSpec(document: JsonObject): WorkSetSpec {
  const template = valueAt(document, "spec", "template");
  const workload = valueAt(template, "workload");
  if (!isObject(workload)) return messageFromDocument(WorkSetSpecSchema, document.spec, "spec");
  refuseUnknownFields(workload, ["manifests", "from"], "spec.template.workload");
  const inline = { manifests: workload.manifests ?? null };
  const written = {
    ...(document.spec as JsonObject),
    template: { ...(template as JsonObject), workload: inline },
  };
  const spec = messageFromDocument(WorkSetSpecSchema, written, "spec");
  if (spec.template?.workload) {
    spec.template.workload.manifests = listAt(workload, "manifests")
      .flatMap((manifest, index) => [...withoutLists(manifest, `spec.template.workload.manifests[${index}]`)])
      .map((manifest) => encodeJson(manifest.value));
  }
  return spec;
}

/** `writtenTemplate` is the template as its document has it. */
async function workSetRequest(
  metadata: Metadata,
  given: WorkSetSpec,
  writtenTemplate: object,
  flags: DocumentFlags,
): Promise<ApplyWorkSetRequest> {
  const spec = {
    ...given,
    template: given.template && specWithFlags(given.template, writtenTemplate, flags),
  };
  const request = create(ApplyWorkSetRequestSchema, {
    name: agreed("metadata.name", metadata.name, "--name", flags.name),
    labels: labelsWithFlags(metadata.labels, flags),
    annotations: metadata.annotations,
    adopt: flags.spec?.adopt,
    spec: flags.from ? spec : await normalizeWorkSetSpec(spec),
  });
  await validateMessage(ApplyWorkSetRequestSchema, request);
  return request;
}

/**
 * Refuses flags that would have no effect. Above all, `--cluster` must not be ignored while a WorkSet rolls
 * out to every cluster.
 */
function refuseIdleFlags({ works, workSets, clusters, teams }: Requests, flags: DocumentFlags): void {
  const [workSet] = workSets;
  if (flags.cluster && workSet) {
    throw badInput(
      `--cluster does not apply to the WorkSet ${quote(workSet.name)}, whose clusterSelector picks its clusters`,
    );
  }
  if (works.length > 0 || workSet) return;
  for (const { name } of clusters) {
    agreed("the Cluster's name", name, "--cluster", flags.cluster);
    agreed("the Cluster's name", name, "--name", flags.name);
  }
  for (const { name } of teams) agreed("the Team's name", name, "--name", flags.name);
  const forWorks = [
    clusters.length === 0 && flags.cluster,
    flags.namespace,
    ...Object.keys(flags.labels ?? {}),
    ...Object.values({ ...flags.spec, ...flags.source }),
  ];
  if (forWorks.some(Boolean))
    throw badInput(
      `the flags for a work have no effect: the input has only ${teams.length > 0 ? "Cluster and Team" : "Cluster"} documents`,
    );
}
