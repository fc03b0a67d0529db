import type { ConditionRule, FeedbackRule, WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { ResourceError, ResourceMeta } from "../../proto/gen/spokework/v1/status_pb.js";
import { matchesGlob } from "../../shared/base/glob.js";
import { fluxPrune, optionAnnotations as option } from "../../shared/work/annotations.js";
import type { FieldRule } from "../fields/field-rules.js";
import { type Address, describeObject, isNamespace, objectKey } from "../kube/address.js";
import { invalid } from "../kube/api-error.js";
import { fitName, shortDigest } from "../kube/digest.js";
import type { ServedKind } from "../kube/discovery.js";
import { type Keep, keptByAnnotation, orphanedBy } from "./keep.js";
import { type Config, configFinder } from "./manifest-configs.js";
import type { Manifest } from "./manifests.js";
import { firstWaveOf, waveOf } from "./wave.js";

/** `OnceFields` is apply-once for some paths; `Once` is for the whole object. */
export type Strategy = "Apply" | "CreateOnly" | "ReadOnly" | "Once" | "OnceFields";

/** Every option that bears on one object, from annotations and from the spec alike. */
export interface Options extends Keep {
  strategy: Strategy;
  manager: string;
  wave: number;
  paused: boolean;
  adopt: boolean;
  recreateOnImmutable: boolean;
  /** Globs for the managers whose fields may be taken. */
  overrides: string[];
  /** The fields that the live object decides when drift is repaired, and when the manifest has changed. */
  rulesOnRepair: FieldRule[];
  rulesOnChange: FieldRule[];
  /** Changes with whatever, beside the content, makes an apply turn out differently. */
  rulesDigest: string;
  feedbackRules: FeedbackRule[];
  conditionRules: ConditionRule[];
}

export interface DesiredObject {
  key: string;
  address: ResourceMeta;
  bytes: Uint8Array;
  written?: Manifest["written"];
  /** Of the identity and the content. */
  digest: string;
  options: Options;
  defines?: string;
  isWorkNamespace: boolean;
  /** Why it cannot be applied whatever its state. Its address may then be a guess. */
  error?: ResourceError;
}

export function managerName(work: string, prefix = ""): string {
  const name = `${prefix || "spokework"}/${work}`;
  // The limit is 128 bytes, and a prefix may have wide characters.
  return Buffer.byteLength(name) === name.length ? fitName(name, 128) : fitName(name, 32).toWellFormed();
}

const listIn = (text: string | undefined): string[] => text?.split(",").map((word) => word.trim()) ?? [];

function fieldRules(
  spec: WorkSpec,
  config: Config,
  manifest: Manifest,
  address: Address,
): [FieldRule[], FieldRule[]] {
  const always: FieldRule[] = spec.ignoreDifferences
    .filter((rule) =>
      (["group", "kind", "name", "namespace"] as const).every((part) =>
        matchesGlob(rule[part] || (part === "group" ? "" : "*"), address[part]),
      ),
    )
    .map(({ jsonPointers, jqPathExpressions, managedFieldsManagers }) => ({
      jsonPointers,
      jqPathExpressions,
      managers: managedFieldsManagers,
    }));
  const annotated = listIn(manifest.options[option.ignoreFields]);
  if (annotated.length > 0) always.push({ jsonPointers: annotated });
  const [onRepair, onChange] = [[...always], [...always]];
  for (const { condition, jsonPaths, jsonPointers, jqPathExpressions } of config.updateStrategy
    ?.serverSideApply?.ignoreFields ?? []) {
    onRepair.push({ jsonPaths, jsonPointers, jqPathExpressions });
    if (condition !== "OnSpokeChange") onChange.push({ jsonPaths, jsonPointers, jqPathExpressions });
  }
  const once = config.updateStrategy?.applyOnce;
  if (once?.paths.length && once.affect !== "onUpdate") onRepair.push({ dottedPaths: once.paths });
  if (once?.paths.length && once.affect !== "onStateKeep") onChange.push({ dottedPaths: once.paths });
  return [onRepair, onChange];
}

function strategyOf(type: string | undefined, config: Config): Strategy {
  const once = config.updateStrategy?.applyOnce;
  if (type === "CreateOnly" || type === "ReadOnly") return type;
  if (once?.paths.length) return once.affect === "onUpdate" ? "Apply" : "OnceFields";
  return type === "ApplyOnce" ? "Once" : "Apply";
}

function optionsFor(
  work: string,
  spec: WorkSpec,
  config: Config,
  manifest: Manifest,
  address: Address,
  firstWave: number,
): Options {
  const annotations = manifest.options;
  const apply = config.updateStrategy?.serverSideApply;
  const switchOf = (key: string, fallback: boolean): boolean =>
    key in annotations ? annotations[key] === "true" : fallback;
  const bareNamespace = manifest.ordinal < 0 && !spec.managedNamespaceMetadata;
  // The annotation is the more specific: a config for "*" must not make a migration run again.
  const type =
    annotations[option.updateStrategy] ?? (bareNamespace ? "CreateOnly" : config.updateStrategy?.type);
  const strategy = annotations[option.updateStrategy] === "ApplyOnce" ? "Once" : strategyOf(type, config);
  const [rulesOnRepair, rulesOnChange] = fieldRules(spec, config, manifest, address);
  const kept = keptByAnnotation(annotations);
  const neverDeleted = manifest.isWorkNamespace || strategy === "ReadOnly" || orphanedBy(spec, address);
  // Flux's mark was no option in 0.1.0, and another digest would make an upgraded agent write the object.
  const { [option.actuationMode]: mode, [fluxPrune]: _flux, ...written } = annotations;
  const manager = managerName(work, apply?.fieldManager);
  const force = switchOf(option.force, type === "Update" || apply?.force === true);
  return {
    strategy,
    manager,
    wave: waveOf(manifest, firstWave),
    paused: mode !== undefined && mode !== "Reconciling",
    adopt: !manifest.isWorkNamespace && switchOf(option.adopt, spec.adopt),
    recreateOnImmutable: switchOf(option.recreateOnImmutable, spec.recreateOnImmutable),
    overrides: force
      ? ["*"]
      : [...(apply?.overrideManagers ?? []), ...listIn(annotations[option.overrideManagers])],
    keepOnPrune: neverDeleted || kept.keepOnPrune,
    keepOnDelete: neverDeleted || kept.keepOnDelete,
    rulesOnRepair,
    rulesOnChange,
    rulesDigest: shortDigest(JSON.stringify([manager, written, rulesOnRepair])).slice(0, 12),
    feedbackRules: config.feedbackRules,
    conditionRules: config.conditionRules,
  };
}

/** An annotation decides the strategy whatever the configs say. */
function configError({ fault }: Config, { options }: Manifest): ResourceError | undefined {
  return fault && !options[option.updateStrategy] ? invalid("", fault) : undefined;
}

/** Joins manifests with what discovery said of their kinds. An identical duplicate counts once. */
export function desiredObjects(
  work: string,
  spec: WorkSpec,
  manifests: readonly Manifest[],
  kindOf: (manifest: Manifest) => ServedKind | ResourceError,
): DesiredObject[] {
  const configFor = configFinder(spec);
  const firstWave = firstWaveOf(manifests);
  const objects = new Map<string, DesiredObject>();
  const sharedOptions = new Map<Config, Options>();
  for (const manifest of manifests) {
    const found = kindOf(manifest);
    const served = "resource" in found ? found : undefined;
    const { ordinal, group, version, kind, name, bytes, defines, isWorkNamespace } = manifest;
    const namespace =
      served?.namespaced === false ? "" : manifest.namespace || spec.defaultNamespace || "default";
    const resource = served?.resource ?? "";
    const address: ResourceMeta = {
      $typeName: "spokework.v1.ResourceMeta",
      ordinal,
      group,
      version,
      kind,
      resource,
      namespace,
      name,
    };
    const key = objectKey(address);
    const digest = shortDigest(`${key} ${manifest.digest}`);
    const twin = objects.get(key);
    if (twin) {
      if (twin.digest !== digest)
        twin.error ??= invalid(
          "",
          `manifests ${twin.address.ordinal} and ${ordinal} are both ${describeObject(address)}, and differ`,
        );
      continue;
    }
    const config = configFor(address);
    // Most objects have no options of their own, and then share one copy.
    const plain =
      Object.keys(manifest.options).length === 0 &&
      manifest.syncWave === undefined &&
      spec.ignoreDifferences.length === 0 &&
      !spec.deleteOption?.selectivelyOrphans &&
      !isNamespace(address) &&
      !defines;
    const options =
      (plain && sharedOptions.get(config)) || optionsFor(work, spec, config, manifest, address, firstWave);
    if (plain) sharedOptions.set(config, options);
    objects.set(key, {
      key,
      address,
      bytes,
      ...(manifest.written && { written: manifest.written }),
      digest,
      options,
      defines,
      isWorkNamespace,
      error: "resource" in found ? configError(config, manifest) : found,
    });
  }
  return [...objects.values()];
}
