import { createHash } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { type Rollout, type WorkSetSpec, WorkSetSpecSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { SourceSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { parseDuration } from "../base/duration.js";
import { badInput, hasCode } from "../base/errors.js";
import { encodeJson } from "../base/json.js";
import { quote } from "../base/suggest.js";
import { maskPrefix } from "../secrets/mask.js";
import { normalizeSpec } from "../validation/normalize-spec.js";
import { validateMessage } from "../validation/proto-options.js";
import { limits, pastLimit } from "../work/limits.js";
import { validateSelector } from "../work/selector.js";
import { withoutCredentials } from "../work/source-uri.js";
import { createRenderer, type Renderer, templateOf, varies } from "./render.js";
import { parseUntrusted, specOf, templateDocument, templateNamesTeam } from "./template.js";

const maxOverrides = 256;
const maxStages = 64;

/**
 * Checks all that does not depend on the clusters, and returns the form that is digested and stored.
 * A template that varies stays as written, so that a patch finds the paths that its author saw.
 */
export async function normalizeWorkSetSpec(spec: WorkSetSpec): Promise<WorkSetSpec> {
  await validateMessage(WorkSetSpecSchema, spec, { path: "spec", refuseUnknown: true });
  checkSelectors(spec);
  if (spec.template?.team !== undefined) throw badInput(templateNamesTeam);
  if (spec.rollout) checkRollout(spec.rollout);
  if (!varies(spec)) return { ...spec, template: await normalizeSpec(templateOf(spec)) };

  checkSize(spec);
  const renderer = createRenderer(spec);
  // A rendered template is whole only with a variant, so the client that renders it tries it on each cluster.
  if (!spec.rendered) await tryOverrides(spec, renderer);
  const template = specOf(templateDocument(templateOf(spec)));
  template.source &&= create(SourceSchema, {
    ...template.source,
    uri: withoutCredentials(template.source.uri),
  });
  const overrides = spec.overrides.map((override) => ({
    ...override,
    patch: override.patch.map((bytes) => encodeJson(parseUntrusted(bytes))),
  }));
  return { ...spec, template, overrides };
}

/** A signature covers only the template, unless the WorkSet is rendered: then each cluster has its own. */
export function checkSignable(spec: WorkSetSpec): void {
  if (varies(spec) && !spec.rendered) throw badInput("a signed WorkSet cannot use substitution or overrides");
}

function checkSelectors(spec: WorkSetSpec): void {
  const selectors = [
    ["spec", spec.clusterSelector] as const,
    ...spec.overrides.map(
      (override, index) => [`spec.overrides[${index}]`, override.clusterSelector] as const,
    ),
  ];
  for (const [place, selector] of selectors) {
    if (!selector) {
      throw badInput(`${place}.clusterSelector is missing; for every cluster, write clusterSelector: {}`);
    }
    validateSelector(selector, `${place}.clusterSelector`);
  }
}

function checkShare(place: string, count: number | undefined, percent: number): void {
  if (percent > 100) throw badInput(`${place} is ${percent}%, which is more than 100%`);
  if (percent && count) throw badInput(`${place} is both a number and a percentage`);
}

function checkRollout(rollout: Rollout): void {
  const { stages, progressDeadline } = rollout;
  checkShare("spec.rollout.maxConcurrent", rollout.maxConcurrent, rollout.maxConcurrentPercent);
  checkShare("spec.rollout.maxFailures", rollout.maxFailures, rollout.maxFailuresPercent);
  if (progressDeadline && parseDuration(progressDeadline) === 0) {
    throw badInput("spec.rollout.progressDeadline must be longer than 0");
  }
  if (stages.length > maxStages) throw badInput(`spec.rollout.stages is past the limit of ${maxStages}`);
  for (const [index, { name, clusterSelector, maxConcurrent, maxConcurrentPercent }] of stages.entries()) {
    const place = `spec.rollout.stages[${index}]`;
    checkShare(`${place}.maxConcurrent`, maxConcurrent, maxConcurrentPercent);
    validateSelector(clusterSelector, `${place}.clusterSelector`);
    if (stages.findIndex((stage) => stage.name === name) < index) {
      throw badInput(`${place}: there is already a stage ${quote(name)}`);
    }
    const terms =
      Object.keys(clusterSelector?.matchLabels ?? {}).length +
      (clusterSelector?.matchExpressions.length ?? 0);
    if (terms === 0 && index < stages.length - 1) {
      throw badInput(`${place}: stage ${quote(name)} selects every cluster, so it must be the last`);
    }
  }
}

function checkSize(spec: WorkSetSpec): void {
  if (spec.overrides.length > maxOverrides)
    throw badInput(`spec.overrides is past the limit of ${maxOverrides}`);
  const parts = [
    ...(spec.template?.workload?.manifests ?? []),
    ...spec.overrides.flatMap(({ patch }) => patch),
  ];
  if (parts.reduce((sum, { length }) => sum + length, 0) > limits.workBytes)
    throw badInput(pastLimit.workBytes);
  for (const [index, { patch }] of spec.overrides.entries()) {
    if (patch.length === 0) throw badInput(`spec.overrides[${index}].patch is empty`);
    if (patch.some((bytes) => Buffer.from(bytes).includes(maskPrefix))) {
      throw badInput(`spec.overrides[${index}].patch holds a hidden value; get it with --show-secrets`);
    }
  }
}

/**
 * Renders with sample values to find errors early. The template must be valid alone. Each override must be
 * valid either alone or after all earlier ones.
 */
async function tryOverrides(spec: WorkSetSpec, renderer: Renderer): Promise<void> {
  await renderer.renderWith([], sampleValue);
  for (const index of spec.overrides.keys()) {
    const problem = await problemOf(renderer, [index]);
    if (problem === undefined || !(await problemOf(renderer, [...Array(index + 1).keys()]))) continue;
    throw badInput(problem.startsWith("spec.overrides") ? problem : `spec.overrides[${index}]: ${problem}`);
  }
}

async function problemOf(renderer: Renderer, overrides: number[]): Promise<string | undefined> {
  try {
    await renderer.renderWith(overrides, sampleValue);
    return undefined;
  } catch (error) {
    if (!hasCode(error, "InvalidArgument")) throw error;
    return error.message;
  }
}

/** A stand-in value that is valid as a name, as a label and as base64, and differs for each reference. */
function sampleValue(reference: string): string {
  return `v${createHash("sha256").update(reference).digest("hex").slice(0, 7)}`;
}
