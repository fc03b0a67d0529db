import type { JsonObject } from "../../../shared/base/json.js";
import { quote } from "../../../shared/base/suggest.js";
import type { Field } from "../field.js";
import { compact, documentOf, holdUnlessTranslated, numbered, readMarks, readName } from "../output.js";
import { writeSelector } from "../selector.js";
import { type FindDocuments, findNamed, readPlacement } from "./placement.js";
import { readRollout } from "./rollout.js";

/** A ManifestWork's spec is the same in both, and `apply` refuses any field in it that it does not know. */
function readTemplate(template: Field): JsonObject {
  const manifests = template
    .get("workload", "manifests")
    .items()
    .map((manifest) => manifest.object() ?? {});
  if (manifests.length === 0) throw template.invalid("expected workload.manifests");
  const options = ["deleteOption", "manifestConfigs", "executor"].map((key) => [
    key,
    template.get(key).take(),
  ]);
  return {
    ...compact(Object.fromEntries(options)),
    ...holdUnlessTranslated([template]),
    workload: { manifests },
  };
}

/** A selector cannot say "or", so each placement and each of its predicates becomes a WorkSet. */
export function importReplicaSet(root: Field, find: FindDocuments): JsonObject[] {
  const metadata = root.get("metadata");
  const name = readName(metadata);
  const namespace = metadata.get("namespace").text();
  const template = readTemplate(root.get("spec", "manifestWorkTemplate"));
  const references = root.get("spec", "placementRefs");
  const specs = references.items().flatMap((reference) => {
    const placementName = reference.get("name").text();
    const placement = findNamed(find("Placement", namespace), placementName);
    if (!placement)
      throw reference.unsupported(`the input has no Placement ${quote(placementName)} in the same namespace`);
    const rollout = readRollout(reference.get("rolloutStrategy"), placement);
    return readPlacement(placement, find, name).map((requirements) => ({
      clusterSelector: writeSelector(requirements),
      template,
      ...(rollout && { rollout }),
    }));
  });
  if (specs.length === 0) throw references.invalid("expected at least one Placement");
  if (specs.length > 1)
    references.note(
      `needs ${specs.length} WorkSets, which roll out apart, and share the objects where they overlap`,
    );
  const marks = readMarks(metadata);
  return specs.map((spec, index) =>
    documentOf("WorkSet", { name: numbered(name, index, specs.length), ...marks }, spec),
  );
}
