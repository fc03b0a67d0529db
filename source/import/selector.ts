import { createHash } from "node:crypto";
import type { JsonObject } from "../../shared/base/json.js";
import { labelValueProblem } from "../../shared/work/names.js";
import { selectorOperators } from "../../shared/work/selector.js";
import type { Field } from "./field.js";
import { compact } from "./output.js";

/** One condition on a cluster's labels. A list of them must all hold. */
export type Requirement = { key: string; operator: string; values: string[] };

export function readSelector(selector: Field): Requirement[] {
  const labels = selector.get("matchLabels").entries();
  const expressions = selector.get("matchExpressions").items();
  return [
    ...labels.map(([key, value]) => ({ key, operator: "In", values: [value.text()] })),
    ...expressions.map((expression) => {
      const [key, operator] = [expression.get("key").text(), expression.get("operator").text()];
      if (!key || !selectorOperators.includes(operator))
        throw expression.invalid(`expected a key, and one of the operators ${selectorOperators.join(", ")}`);
      const values = expression.get("values").items();
      return { key, operator, values: values.map((value) => value.text()) };
    }),
  ];
}

export function writeSelector(requirements: Requirement[]): JsonObject {
  const labels = new Map<string, string>();
  const matchExpressions: JsonObject[] = [];
  for (const requirement of requirements) {
    const [value, ...others] = requirement.values;
    const isLabel =
      requirement.operator === "In" &&
      others.length === 0 &&
      (labels.get(requirement.key) ?? value) === value;
    if (isLabel && value !== undefined) labels.set(requirement.key, value);
    else matchExpressions.push(compact(requirement));
  }
  return compact({ matchLabels: Object.fromEntries(labels), matchExpressions });
}

/** A label that no cluster has until the user picks it for this WorkSet. */
export function pickedByHand(name: string): { requirement: Requirement; advice: string } {
  const short = labelValueProblem(name) ? createHash("sha256").update(name).digest("hex").slice(0, 16) : name;
  const key = `import.spokework.dev/${short}`;
  return {
    requirement: { key, operator: "In", values: ["true"] },
    advice: `the WorkSet selects only the clusters that you label ${key}=true`,
  };
}

/** For the fields that limit where a work goes. If any is unused, the selector alone would match too many clusters. */
export function narrowUnlessTranslated(fields: Field[], name: string): Requirement[] {
  const isEmpty = ({ raw }: Field): boolean => typeof raw === "object" && Object.keys(raw ?? {}).length === 0;
  const unused = fields.flatMap((field) => field.unused()).filter((field) => !isEmpty(field));
  const { requirement, advice } = pickedByHand(name);
  for (const field of unused) field.explain(advice);
  return unused.length > 0 ? [requirement] : [];
}
