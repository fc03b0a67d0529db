import { create } from "@bufbuild/protobuf";
import {
  type LabelRequirement,
  LabelRequirementSchema,
  type LabelSelector,
  LabelSelectorSchema,
} from "../../proto/gen/spokework/v1/spec_pb.js";
import { badInput } from "../base/errors.js";
import { quote, suggest } from "../base/suggest.js";
import { labelKeyProblem, labelsProblem, labelValueProblem } from "./names.js";

export const selectorOperators = ["In", "NotIn", "Exists", "DoesNotExist"];

/** As in Kubernetes, but an absent selector matches everything, like an empty one. */
export function matchesSelector(
  selector: LabelSelector | undefined,
  labels: Readonly<Record<string, string>>,
): boolean {
  if (!selector) return true;
  for (const key in selector.matchLabels) if (labels[key] !== selector.matchLabels[key]) return false;
  return selector.matchExpressions.every(({ key, operator, values }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === "Exists") return value !== undefined;
    if (operator === "DoesNotExist") return value === undefined;
    const listed = value !== undefined && values.includes(value);
    return operator === "In" ? listed : operator === "NotIn" && !listed;
  });
}

export function requirementProblem({ key, operator, values }: LabelRequirement): string | undefined {
  if (!selectorOperators.includes(operator)) {
    return `unknown operator ${quote(operator)}; ${suggest(operator, selectorOperators)}`;
  }
  const takesValues = operator === "In" || operator === "NotIn";
  if (takesValues !== values.length > 0) {
    return `the operator ${operator} ${takesValues ? "needs values" : "takes no values"}`;
  }
  return labelKeyProblem(key) ?? values.map(labelValueProblem).find(Boolean);
}

export function validateSelector(selector: LabelSelector | undefined, field = "selector"): void {
  if (!selector) return;
  const problem =
    labelsProblem(selector.matchLabels) ?? selector.matchExpressions.map(requirementProblem).find(Boolean);
  if (problem) throw badInput(`${field}: ${problem}`);
}

/** Reads what kubectl's -l takes: `a=b,c!=d,e in (f,g),h notin (i),j,!k`. */
export function parseSelector(text: string): LabelSelector {
  const selector = create(LabelSelectorSchema);
  const field = `selector ${quote(text)}`;
  if (text.trim() === "") return selector;
  const add = (key: string, operator: string, values: string[] = []): void => {
    selector.matchExpressions.push(create(LabelRequirementSchema, { key, operator, values }));
  };
  for (const term of text.split(/,(?![^()]*\))/).map((part) => part.trim())) {
    const [, key = "", sign, value = ""] = /^([^\s=!()]+)\s*(==|!=|=)\s*([^\s=!()]*)$/.exec(term) ?? [];
    const [, setKey = "", word, list = ""] = /^([^\s=!()]+)\s+(in|notin)\s*\(([^()]*)\)$/.exec(term) ?? [];
    const [, not, bareKey] = /^(!?)\s*([^\s=!()]+)$/.exec(term) ?? [];
    if (sign === "!=") add(key, "NotIn", [value]);
    // A second value for a key must narrow the selector, not replace the first.
    else if (sign && key in selector.matchLabels) add(key, "In", [value]);
    else if (sign) selector.matchLabels[key] = value;
    else if (word) add(setKey, word === "in" ? "In" : "NotIn", splitValues(list));
    else if (bareKey) add(bareKey, not ? "DoesNotExist" : "Exists");
    else throw badInput(`${field}: ${quote(term)} is not like a=b, a!=b, a in (b,c), a notin (b), a or !a`);
  }
  validateSelector(selector, field);
  return selector;
}

function splitValues(list: string): string[] {
  return list.trim() === "" ? [] : list.split(",").map((value) => value.trim());
}

/** The text that `parseSelector` reads. It is empty for a selector that matches everything. */
export function formatSelector(selector: LabelSelector | undefined): string {
  const equal = Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  const others = (selector?.matchExpressions ?? []).map(({ key, operator, values }) => {
    if (operator === "Exists") return key;
    if (operator === "DoesNotExist") return `!${key}`;
    if (operator === "NotIn" && values.length === 1) return `${key}!=${values[0]}`;
    return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
  });
  return [...equal.sort(), ...others].join(",");
}
