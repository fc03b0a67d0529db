import type { DescMessage, Message, MessageShape } from "@bufbuild/protobuf";
import { NotifierSpecSchema } from "../../proto/gen/spokework/v1/notifier_pb.js";
import {
  ConditionRuleSchema,
  DeleteOptionSchema,
  FeedbackRuleSchema,
  IgnoreDifferenceSchema,
  IgnoreFieldSchema,
  LabelRequirementSchema,
  ServerSideApplySchema,
  SyncWindowSchema,
  UpdateStrategySchema,
  WorkSpecSchema,
} from "../../proto/gen/spokework/v1/spec_pb.js";
import { parseDuration } from "../base/duration.js";
import { quote } from "../base/suggest.js";
import { labelKeyProblem } from "../work/names.js";
import { requirementProblem } from "../work/selector.js";
import { shadowedConfigProblem } from "../work/shadowed-config.js";
import { receiverProblem } from "./notifier-receiver.js";

type Relation = (message: Message) => string | undefined;

function relation<Schema extends DescMessage>(
  schema: Schema,
  problem: (message: MessageShape<Schema>) => string | undefined,
): [string, Relation] {
  return [schema.typeName, problem as Relation];
}

function repeated(names: string[]): string | undefined {
  const seen = new Set<string>();
  return names.find((name) => seen.size === seen.add(name).size);
}

/** Rules between the fields of one message, by its type. Most refuse an option that would do nothing. */
export const relations: ReadonlyMap<string, Relation> = new Map([
  relation(LabelRequirementSchema, requirementProblem),

  relation(NotifierSpecSchema, receiverProblem),

  relation(WorkSpecSchema, (spec) => {
    const { createNamespace, managedNamespaceMetadata, syncWindows } = spec;
    if (managedNamespaceMetadata && !createNamespace) {
      return "managedNamespaceMetadata needs createNamespace: true";
    }
    if (spec.adoptReleases.length > 0 && !spec.adopt) return "adoptReleases needs adopt: true";
    const index = syncWindows.findIndex(({ works, namespaces }) => works.length + namespaces.length > 0);
    return index < 0
      ? shadowedConfigProblem(spec)
      : `syncWindows[${index}] has works or namespaces, which only a Cluster's take`;
  }),

  relation(UpdateStrategySchema, ({ type, serverSideApply: apply, applyOnce }) => {
    if (type === "ReadOnly" || type === "CreateOnly") {
      const idle =
        (applyOnce && "applyOnce") ||
        (apply?.force && "serverSideApply.force") ||
        (apply?.ignoreFields.length && "serverSideApply.ignoreFields") ||
        (apply?.overrideManagers.length && "serverSideApply.overrideManagers");
      if (idle) return `${idle} has no effect with type ${type}, which never updates the object`;
    }
    if (applyOnce?.paths.length === 0 && (type !== "ApplyOnce" || applyOnce.affect)) {
      return 'applyOnce needs paths; "*" means every field';
    }
    return undefined;
  }),

  relation(ServerSideApplySchema, ({ fieldManager, overrideManagers }) => {
    if (Buffer.byteLength(fieldManager) > 128 || /[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/u.test(fieldManager)) {
      return `fieldManager ${quote(fieldManager)} must be at most 128 bytes of printable characters`;
    }
    return overrideManagers.includes("") ? "overrideManagers has an empty entry" : undefined;
  }),

  relation(IgnoreFieldSchema, ({ jsonPaths, jsonPointers, jqPathExpressions }) =>
    jsonPaths.length + jsonPointers.length + jqPathExpressions.length > 0
      ? undefined
      : "needs jsonPaths, jsonPointers or jqPathExpressions",
  ),

  relation(IgnoreDifferenceSchema, ({ group, jsonPointers, jqPathExpressions, managedFieldsManagers }) => {
    if (group.includes("/")) return `group ${quote(group)} must be written without a version`;
    return jsonPointers.length + jqPathExpressions.length + managedFieldsManagers.length > 0
      ? undefined
      : "needs jsonPointers, jqPathExpressions or managedFieldsManagers";
  }),

  relation(FeedbackRuleSchema, ({ type, jsonPaths }) => {
    if (type !== "JSONPaths") return jsonPaths.length > 0 ? "jsonPaths needs type JSONPaths" : undefined;
    if (jsonPaths.length === 0) return "type JSONPaths needs jsonPaths";
    const twice = repeated(jsonPaths.map(({ name, version }) => `${name} ${version}`.trim()));
    return twice && `jsonPaths has the name ${quote(twice)} twice`;
  }),

  relation(ConditionRuleSchema, ({ condition, type, celExpressions }) => {
    if (["Applied", "Available", "Paused"].includes(condition)) {
      return `the condition ${condition} is set by Spokework alone; choose another name`;
    }
    if (labelKeyProblem(condition)) return `condition ${quote(condition)} must be a name such as Complete`;
    if (type === "CEL") return celExpressions.length > 0 ? undefined : "type CEL needs celExpressions";
    if (celExpressions.length > 0) return "celExpressions needs type CEL";
    return condition === "Complete" ? undefined : "the only well-known condition is Complete; use type CEL";
  }),

  relation(DeleteOptionSchema, ({ propagationPolicy, selectivelyOrphans }) =>
    selectivelyOrphans?.orphaningRules.length && propagationPolicy !== "SelectivelyOrphan"
      ? "selectivelyOrphans needs propagationPolicy: SelectivelyOrphan"
      : undefined,
  ),

  relation(SyncWindowSchema, ({ duration }) =>
    parseDuration(duration) > 0 ? undefined : "duration must be more than zero",
  ),
]);
