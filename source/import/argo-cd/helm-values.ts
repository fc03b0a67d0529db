import { hasCode } from "../../../shared/base/errors.js";
import {
  exactInteger,
  isObject,
  type Json,
  type JsonObject,
  setMember,
  valueAt,
} from "../../../shared/base/json.js";
import { newBudget } from "../../manifest/input-limits.js";
import { splitDocuments } from "../../manifest/split.js";
import type { Field } from "../field.js";

function parseValues(field: Field): JsonObject {
  const text = field.text();
  try {
    const [values = {}, ...others] = [...splitDocuments(text, field.path, newBudget(), new WeakMap())].map(
      ([value]) => value,
    );
    if (isObject(values) && others.length === 0) return values;
  } catch (error) {
    if (!hasCode(error, "InvalidArgument")) throw error;
  }
  throw field.invalid("expected one YAML map of Helm values");
}

/** The type that `helm --set` gives a value. */
function typed(text: string): Json {
  if (/^(true|false|null)$/i.test(text)) return JSON.parse(text.toLowerCase()) as Json;
  const integer = /^(0|[1-9]\d*|[-+]\d+)$/.test(text) ? BigInt(text) : undefined;
  return integer !== undefined && BigInt.asIntN(64, integer) === integer ? exactInteger(integer) : text;
}

function setAt(values: JsonObject, [key = "", ...rest]: string[], value: Json): JsonObject {
  const [copy, inner] = [{ ...values }, valueAt(values, key)];
  setMember(copy, key, rest.length === 0 ? value : setAt(isObject(inner) ? inner : {}, rest, value));
  return copy;
}

/** A source's inline values, with its parameters set on top as `helm --set` would. */
export function readHelmValues(helm: Field): JsonObject {
  const given = helm.get("valuesObject").object();
  if (given) helm.get("values").omit("Argo CD ignores it too, as there is a valuesObject");
  let values = given ?? parseValues(helm.get("values"));

  for (const parameter of helm.get("parameters").items()) {
    // An index changes one entry of a list that a values file may hold, where inline values would replace the list.
    const usesLists = /[[=,]/.test(String(valueAt(parameter.raw, "name")));
    if (usesLists || /^\{(?!\{)|\\|\$\{?ARGOCD_/.test(String(valueAt(parameter.raw, "value")))) continue;
    const name = parameter.get("name").text();
    if (!name) throw parameter.invalid("expected a name");
    const keys = name.split(/(?<!\\)\./).map((key) => key.replaceAll("\\.", "."));
    const text = parameter.get("value").text();
    const asText = parameter.get("forceString").flag();
    if (!asText && /^\$\{\{ cluster\.labels[^}]*\}\}$/.test(text))
      parameter.note("a label is always a string here, where Helm would read true, false or a number in it");
    values = setAt(values, keys, asText ? text : typed(text));
  }
  return values;
}
