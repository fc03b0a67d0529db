import { badInput } from "../base/errors.js";
import { spelled } from "../base/suggest.js";

export const conditionTypes: readonly string[] = ["Applied", "Available", "Ready", "Paused", "Complete"];

/** Reads a filter such as `Ready!=True`. `field` names the flag or field that it came from. */
export function parseCondition(
  text: string,
  field: string,
): { type: string; status: string; negate: boolean } {
  const [, type, operator, value = "True"] = /^([^!=\s]+)(?:(!=|==?)(.*))?$/.exec(text) ?? [];
  const status = spelled(value, ["True", "False", "Unknown"]);
  if (!type || !status) {
    throw badInput(
      `${field} ${JSON.stringify(text)}: write TYPE, TYPE=STATUS or TYPE!=STATUS, with True, False or Unknown`,
    );
  }
  return { type: spelled(type, conditionTypes) ?? type, status, negate: operator === "!=" };
}
