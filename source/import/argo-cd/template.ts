import { quote } from "../../../shared/base/suggest.js";
import type { Expand, Field } from "../field.js";

/** A generator's value for a parameter such as `["metadata", "labels", "tier"]`, if it has one. */
export type Parameters = (keys: string[]) => string | undefined;

/** The parameter that an expression names. Undefined for any other expression, such as a function or an `if`. */
export function parameterOf(expression: string, goTemplate: boolean): string[] | undefined {
  const text = expression.trim();
  if (!goTemplate) return /^(metadata)\.(labels)\.(.+)$/.exec(text)?.slice(1) ?? text.split(".");
  const match = /^((?:\.\w+)+)$/.exec(text) ?? /^index\s+((?:\.\w+)+)\s+"([^"\\]+)"$/.exec(text);
  if (!match) return undefined;
  const [, path = "", key] = match;
  return [...path.split(".").slice(1), ...(key ? [key] : [])];
}

export function expander(parameters: Parameters, goTemplate: boolean): Expand {
  return (text, field) =>
    text.replace(/(\$?)\{\{(.*?)\}\}/gs, (whole, dollar: string, expression: string) => {
      const keys = parameterOf(expression, goTemplate);
      const value = keys && parameters(keys);
      // After a dollar sign, a placeholder would read as an escaped one.
      if (value === undefined || (dollar && value.startsWith("${{")))
        throw field.unsupported(`the expression ${quote(whole)} has no counterpart`);
      return dollar + value;
    });
}

export function elementParameters(element: Field): Parameters {
  return (keys) => {
    const flat = element.get(keys.join("."));
    const field = flat.present ? flat : keys.reduce((outer, key) => outer.get(key), element);
    return field.present && typeof field.raw !== "object" ? String(field.take()) : undefined;
  };
}

/** The cluster generator's parameters, as placeholders. Its `values` may use the others. */
export function clusterParameters(values: Field, goTemplate: boolean): Parameters {
  const ofCluster: Parameters = (keys) => {
    const [first, second, label, ...rest] = keys;
    if (/^name(Normalized)?$/.test(keys.join("."))) return placeholder("name");
    const isLabel = first === "metadata" && second === "labels" && label && rest.length === 0;
    return isLabel ? placeholder(`labels.${label}`) : undefined;
  };
  const own = values.expandedBy(expander(ofCluster, goTemplate));
  return (keys) => {
    if (keys[0] !== "values") return ofCluster(keys);
    const value = own.get(keys.slice(1).join("."));
    return value.present ? value.text() : undefined;
  };
}

function placeholder(name: string): string {
  return `\${{ cluster.${name} }}`;
}
