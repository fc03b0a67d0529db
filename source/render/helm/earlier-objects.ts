import { type JsonObject, textAt, valueAt } from "../../../shared/base/json.js";
import { isSecret } from "../../../shared/secrets/mask.js";
import { helmPolicy } from "../../../shared/work/annotations.js";
import { namesRelease, type Release } from "../../../shared/work/helm-release.js";
import { objectNameOf } from "../../../shared/work/object-name.js";
import { hookAnnotation, secretDataOf } from "./lookup.js";

// Besides reading a value back with `lookup`, charts have two ways to keep what they generated at the install.

/** The object that a manifest names, among those of a work. A hook is not the ordinary manifest of its name. */
export function namesakeOf(
  object: JsonObject,
  others: readonly JsonObject[],
  defaultNamespace: string,
): JsonObject | undefined {
  const idOf = (each: JsonObject): string =>
    JSON.stringify([objectNameOf(each, defaultNamespace), hookAnnotation(each)]);
  const id = idOf(object);
  return others.find((other) => idOf(other) === id);
}

/**
 * One way is to print an object only if `lookup` does not find it, and to have Helm leave it in place. The work must
 * go on listing it, or the next `lookup` would miss it. A hook counts only if running it again changes nothing.
 */
export function outlivesItsTemplate(object: JsonObject, release: Release): boolean {
  if (hookAnnotation(object)) return isSecret(object) || object.kind === "ConfigMap";
  const policy = textAt(object, "metadata", "annotations", helmPolicy);
  return policy.trim().toLowerCase() === "keep" && namesRelease(object, release);
}

export function isSecretThatUpgradesWrite(object: JsonObject): boolean {
  return isSecret(object) && /^$|upgrade/i.test(hookAnnotation(object));
}

/** The other is to generate only if `.Release.IsInstall`. Then an upgrade leaves the Secret out, or repeats its values. */
export function upgradeKeepsValues(
  earlier: JsonObject,
  onInstall: JsonObject,
  onUpgrade: JsonObject | undefined,
): boolean {
  if (!onUpgrade) return true;
  const [installed, upgraded] = [secretDataOf(onInstall), secretDataOf(onUpgrade)];
  return Object.entries(secretDataOf(earlier)).some(
    ([key, value]) => valueAt(upgraded, key) === value && valueAt(installed, key) !== value,
  );
}
