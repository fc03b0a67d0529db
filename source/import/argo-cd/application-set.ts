import { isObject, type JsonObject, stringifyJson, textAt } from "../../../shared/base/json.js";
import type { Field } from "../field.js";
import { compact, documentOf, numbered, readAmount, readMarks, readName } from "../output.js";
import { narrowUnlessTranslated, readSelector, writeSelector } from "../selector.js";
import { type ArgoOptions, type Generated, importApplication, readWorkSpec } from "./application.js";
import { clusterParameters, elementParameters, expander, parameterOf } from "./template.js";

interface SetContext extends Generated {
  spec: Field;
  options: ArgoOptions;
  goTemplate: boolean;
  decisive: Field[];
}

/** The parameter that makes up the whole of a field's text. */
function soleParameter({ raw }: Field, goTemplate: boolean): string[] {
  const expression = /^\{\{([^{}]*)\}\}$/.exec(typeof raw === "string" ? raw : "")?.[1];
  return (expression && parameterOf(expression, goTemplate)) || [];
}

/** The elements differ in any way, so each becomes a work of its own. */
function fromList(generator: Field, context: SetContext): JsonObject[] {
  const list = generator.get("list");
  for (const field of [generator.get("selector"), list.get("elementsYaml")])
    if (field.present) throw field.unsupported("has no counterpart; list the elements that you want");
  const elements = list.get("elements").items();
  if (elements.length === 0) throw list.unsupported("has no elements");
  return elements.map((element) => {
    const expand = expander(elementParameters(element), context.goTemplate);
    const decisive = [...context.decisive, list.get("template")];
    const generated = { cascades: context.cascades, decisive, cluster: element.get("cluster") };
    return importApplication(context.spec.get("template").expandedBy(expand), context.options, generated);
  });
}

/** Steps select Applications by label. That is a stage where the template copies the label from the cluster. */
function readRollout({ spec, goTemplate }: SetContext): JsonObject {
  const strategy = spec.get("strategy");
  if (strategy.get("type").raw !== "RollingSync") return {};
  const clusterLabel = (key: string): string | undefined => {
    const [first, second, label] = soleParameter(spec.get("template", "metadata", "labels", key), goTemplate);
    return first === "metadata" && second === "labels" ? label : undefined;
  };
  const steps = strategy.get("rollingSync", "steps").items();
  if (steps.length === 0) return {};
  strategy.get("type").accept();
  const limits = steps.map((step) => readAmount(step.get("maxUpdate")));
  if (limits[0] === 0) throw strategy.unsupported("a first step that is synced by hand has no counterpart");
  strategy.note("clusters that no step selects go last, so the last stage waits for `spokework promote`");
  const stages = steps.map((step, index) => {
    const requirements = readSelector(step).map((requirement) => {
      const key = clusterLabel(requirement.key);
      if (!key) throw step.unsupported("selects by a label that the template does not copy from the cluster");
      return { ...requirement, key };
    });
    // Argo CD leaves a step with `maxUpdate: 0`, and what no step selects, to be synced by hand.
    const manualPromotion = index === steps.length - 1 || limits[index + 1] === 0;
    const limit = compact({ maxConcurrent: limits[index], manualPromotion });
    return { name: `step-${index + 1}`, clusterSelector: writeSelector(requirements), ...limit };
  });
  return { stages };
}

function fromClusters(generator: Field, name: string, marks: JsonObject, context: SetContext): JsonObject {
  const { spec, goTemplate } = context;
  const clusters = generator.get("clusters");
  if (clusters.get("flatList").flag()) throw clusters.get("flatList").unsupported("has no counterpart");
  const expand = expander(clusterParameters(clusters.get("values"), goTemplate), goTemplate);
  const application = spec.get("template").expandedBy(expand);

  const destination = application.get("spec", "destination");
  const target = ["server", "name"].find(
    (key) => soleParameter(destination.get(key), goTemplate).join() === key,
  );
  if (!target) throw destination.unsupported("is not the generated cluster, to which a WorkSet deploys");
  destination.get(target).accept();

  const requirements = readSelector(clusters.get("selector"));
  if (requirements.some(({ key }) => key.startsWith("argocd.argoproj.io/")))
    clusters
      .get("selector")
      .note("names a label of Argo CD's own, which your clusters have only if you add it");
  requirements.push(...narrowUnlessTranslated([clusters.get("selector"), generator.get("selector")], name));
  if (requirements.length === 0)
    clusters.note("selects every cluster of the hub, also those that Argo CD lacks");

  const rollout = readRollout(context);
  const applicationName = application.get("metadata", "name");
  const releaseName = applicationName.text();
  applicationName.note(`names only the Helm release, if any; each work is called ${name}`);
  const decisive = [...context.decisive, clusters.get("template")];
  const template = readWorkSpec(application, context.options, { ...context, decisive, releaseName });
  if (stringifyJson({ ...template, workload: null }).includes("${{"))
    throw application.unsupported(
      "only the source can vary by cluster, and here the namespace or an option does",
    );
  return documentOf(
    "WorkSet",
    { name, ...marks },
    { clusterSelector: writeSelector(requirements), template, ...compact({ rollout }) },
  );
}

/** A WorkSet for each cluster generator, and a ManifestWork for each element of a list generator. */
export function importApplicationSet(root: Field, options: ArgoOptions): JsonObject[] {
  const name = readName(root.get("metadata"));
  const spec = root.get("spec");
  const goTemplate = spec.get("goTemplate").flag() ?? false;
  const preserves = spec.get("syncPolicy", "preserveResourcesOnDeletion").flag();
  const applicationsSync = spec.get("syncPolicy", "applicationsSync");
  const deletesApplications = ["", "sync", "create-delete"].includes(applicationsSync.text());
  if (applicationsSync.raw !== "sync")
    applicationsSync.omit("a work is updated whenever you apply its document");
  const strategy = spec.get("strategy");
  if (textAt(strategy.raw, "type") === "AllAtOnce") strategy.get("type").accept();
  strategy.get("deletionOrder").omit("works are deleted together");
  const decisive = [spec.get("templatePatch"), strategy];
  const context = { spec, options, goTemplate, decisive, cascades: !preserves && deletesApplications };

  const generators = spec.get("generators").items();
  if (generators.length === 0) throw spec.invalid("expected generators");
  if (generators.length > 1 && textAt(strategy.raw, "type") === "RollingSync")
    throw strategy.unsupported("a rollout across several generators has no counterpart");
  const ofClusters = generators.filter((generator) => isObject(generator.get("clusters").raw));
  return generators.flatMap((generator) => {
    if (generator.get("list").present) return fromList(generator, context);
    if (!ofClusters.includes(generator)) {
      const [other = generator] = generator.unused();
      throw other.unsupported("has no counterpart; only the list and cluster generators do");
    }
    const own = numbered(name, ofClusters.indexOf(generator), ofClusters.length);
    return [fromClusters(generator, own, readMarks(root.get("metadata")), context)];
  });
}
