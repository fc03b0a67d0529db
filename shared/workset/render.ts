import { create } from "@bufbuild/protobuf";
import type { Override, WorkSetSpec } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { type LabelSelector, WorkloadSchema, type WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { at, badInput } from "../base/errors.js";
import { type JsonObject, valueAt } from "../base/json.js";
import { normalizeSpec } from "../validation/normalize-spec.js";
import { limits, pastLimit } from "../work/limits.js";
import { matchesSelector } from "../work/selector.js";
import { applyOperation, type Operation, type Spend, toOperation } from "./json-patch.js";
import {
  type ClusterInputs,
  escapePlaceholders,
  referencesIn,
  resolve,
  substitute,
  textOf,
  unsetReferences,
  valuesDigest,
} from "./substitution.js";
import {
  checkNesting,
  holdsSecret,
  manifestsOf,
  parseUntrusted,
  specOf,
  targetsIn,
  templateDocument,
} from "./template.js";
import {
  type Assignment,
  contentDigest,
  selectVariant,
  type VariantSet,
  type VariantTarget,
} from "./variants.js";

export type RenderedCluster = ClusterInputs & VariantTarget;

/** Why a cluster cannot be given a generation. The message does not name the cluster, so equal ones can be grouped. */
export interface RenderObstacle {
  reason: "RenderFailed" | "RenderPending";
  message: string;
}

export interface Renderer {
  /** Clusters with the same key get the same spec, so it is rendered once for all of them. */
  keyOf(cluster: RenderedCluster): string;
  /** The references that the cluster has no value for. */
  missing(cluster: ClusterInputs): string[];
  /** The cluster's variant, if the spec has variants and one is for this cluster. */
  assignment(cluster: RenderedCluster): Assignment | undefined;
  /** What can be told without rendering: a missing value or variant. */
  obstacle(cluster: RenderedCluster): RenderObstacle | undefined;
  /** The normalised spec. An error does not name the cluster. */
  render(cluster: RenderedCluster): Promise<WorkSpec>;
  /** Renders with the overrides at these indexes and the values from `lookUp`, without a cluster. */
  renderWith(overrides: readonly number[], lookUp: (reference: string) => string): Promise<WorkSpec>;
  /** Every label and value that can make a difference. */
  reads: string[];
}

interface ParsedOverride extends Pick<Override, "clusterSelector" | "target"> {
  index: number;
  operations: Operation[];
  references: string[];
}

/** Whether a cluster's spec can differ from the template, through substitution, overrides or variants. */
export function varies(spec: WorkSetSpec): boolean {
  return spec.substitute || spec.overrides.length > 0 || spec.rendered !== undefined;
}

export function templateOf(spec: WorkSetSpec): WorkSpec {
  if (!spec.template) throw badInput("spec.template is required");
  return spec.template;
}

/** The spec with a variant's manifests after its own. */
export function withVariant(spec: WorkSpec, manifests: readonly Uint8Array[]): WorkSpec {
  const own = spec.workload?.manifests ?? [];
  return { ...spec, workload: create(WorkloadSchema, { manifests: [...own, ...manifests] }) };
}

/** Throws on a malformed patch or placeholder. It keeps no parsed manifests, as a hub holds many renderers. */
export function createRenderer(spec: WorkSetSpec, variants?: VariantSet): Renderer {
  // A cluster's signature covers its spec, and may be made from a later commit than the generation was.
  const template = spec.rendered ? { ...templateOf(spec), source: undefined } : templateOf(spec);
  const { references, overrides } = parse(spec);
  const variantReferences = spec.rendered?.references ?? [];

  async function renderWith(
    chosen: readonly number[],
    lookUp: (reference: string) => string,
    rendered: readonly Uint8Array[] = [],
  ): Promise<WorkSpec> {
    if (!spec.substitute && overrides.length === 0) return normalizeSpec(withVariant(template, rendered));
    const document = templateDocument(template);
    // What a chart prints is final: text in it that looks like a placeholder is none.
    for (const manifest of rendered.map(parseUntrusted))
      manifestsOf(document).push(spec.substitute ? escapePlaceholders(manifest) : manifest);
    const spend = budget();
    for (const override of overrides) if (chosen.includes(override.index)) patch(document, override, spend);
    if (!spec.substitute) return normalizeSpec(specOf(document));
    const filled = substitute(document, (reference) => {
      const value = lookUp(reference);
      spend(value.length);
      return value;
    });
    return normalizeSpec(specOf(filled as JsonObject));
  }

  const overridesFor = ({ labels }: ClusterInputs): ParsedOverride[] =>
    overrides.filter(({ clusterSelector }) => matchesSelector(clusterSelector, labels));

  const referencesFor = (cluster: ClusterInputs): string[] => [
    ...new Set([...references, ...overridesFor(cluster).flatMap((override) => override.references)]),
  ];

  const missing = (cluster: ClusterInputs): string[] =>
    unsetReferences([...new Set([...variantReferences, ...referencesFor(cluster)])], cluster);

  const assignment = (cluster: RenderedCluster): Assignment | undefined =>
    variants && selectVariant(variants, valuesDigest(variantReferences, cluster), cluster);

  function obstacle(cluster: RenderedCluster): RenderObstacle | undefined {
    const [unset] = missing(cluster);
    if (unset) return { reason: "RenderFailed", message: `${unset} is not set on the cluster` };
    if (!spec.rendered || assignment(cluster)) return undefined;
    const step = cluster.capabilitiesDigest ? "" : " once its agent has reported the cluster's capabilities";
    return {
      reason: "RenderPending",
      message: `no variant is rendered for it; apply the WorkSet again${step}`,
    };
  }

  return {
    renderWith,
    missing,
    assignment,
    obstacle,
    reads: [
      ...new Set([
        ...variantReferences,
        ...references,
        ...overrides.flatMap((override) => [...override.references, ...labelsRead(override.clusterSelector)]),
      ]),
    ],
    keyOf(cluster) {
      const { variant } = assignment(cluster) ?? {};
      return JSON.stringify([
        overridesFor(cluster).map(({ index }) => index),
        valuesDigest(referencesFor(cluster), cluster),
        variant ? contentDigest(variant) : obstacle(cluster)?.message,
      ]);
    },
    async render(cluster) {
      const found = obstacle(cluster);
      if (found) throw badInput(found.message);
      return renderWith(
        overridesFor(cluster).map(({ index }) => index),
        (reference) => textOf(resolve(reference, cluster) ?? null),
        assignment(cluster)?.variant.manifests,
      );
    },
  };
}

function labelsRead(selector: LabelSelector | undefined): string[] {
  const { matchLabels = {}, matchExpressions = [] } = selector ?? {};
  const keys = [...Object.keys(matchLabels), ...matchExpressions.map(({ key }) => key)];
  return keys.map((key) => `cluster.labels.${key}`);
}

function parse(spec: WorkSetSpec): { references: string[]; overrides: ParsedOverride[] } {
  const document = spec.substitute ? templateDocument(templateOf(spec)) : {};
  const secret = holdsSecret(document);
  const overrides = spec.overrides.map(({ clusterSelector, target, patch }, index) => {
    const references: string[] = [];
    const operations = patch.map((bytes, position) =>
      at(`spec.overrides[${index}].patch[${position}]`, () => {
        const operation = toOperation(parseUntrusted(bytes));
        const value = valueAt(operation, "value") ?? null;
        if (spec.substitute) references.push(...referencesIn({ value }, secret || holdsSecret(value)));
        return operation;
      }),
    );
    return { index, clusterSelector, target, operations, references: [...new Set(references)] };
  });
  return { references: [...new Set(at("spec.template", () => referencesIn(document, secret)))], overrides };
}

function patch(document: JsonObject, { index, target, operations }: ParsedOverride, spend: Spend): void {
  const targets = targetsIn(document, target);
  if (targets.length === 0) throw badInput(`spec.overrides[${index}].target matches no manifest`);
  for (const [position, operation] of operations.entries()) {
    at(`spec.overrides[${index}].patch[${position}]`, () => {
      for (const object of targets) {
        applyOperation(object, operation, spend);
        if ("from" in operation) checkNesting(object);
      }
    });
  }
}

/** A short patch can double a document again and again, so growth is stopped as it happens. */
function budget(): Spend {
  let spent = 0;
  return (bytes) => {
    spent += bytes;
    if (spent > limits.workBytes) throw badInput(pastLimit.workBytes);
  };
}
