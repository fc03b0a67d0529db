import type { OverrideTarget, WorkSetSpec } from "../../proto/gen/spokework/v1/fleet_pb.js";
import { matchesGlob } from "../base/glob.js";
import { decodeJson, encodeJson, type JsonObject } from "../base/json.js";
import { hiddenValue, hideSpecSecrets } from "../secrets/mask.js";
import { templateOf } from "./render.js";
import { holdsSecret, targetsIn, templateDocument } from "./template.js";

/** Hides the template's Secret values, and every value of a patch that may be written into a Secret. */
export function hideWorkSetSecrets(spec: WorkSetSpec): WorkSetSpec {
  const template = templateOf(spec);
  const document = templateDocument(template);
  // An earlier patch can add or rename a Secret, which a later target then matches. A variant may hold one too.
  let reshaped = spec.rendered !== undefined && spec.overrides.some(({ target }) => mayBeSecret(target));
  const overrides = spec.overrides.map((override) => {
    const operations = override.patch.map((bytes) => decodeJson(bytes) as JsonObject);
    reshaped ||= operations.some(
      (operation) => holdsSecret(operation) || /\/kind$/.test(String(operation.path)),
    );
    const targets = targetsIn(document, override.target);
    if (!reshaped && (targets.length > 0 || spec.rendered) && !targets.some(holdsSecret)) return override;
    const hidden = operations.map((operation) =>
      "value" in operation ? { ...operation, value: hiddenValue } : operation,
    );
    return { ...override, patch: hidden.map((operation) => encodeJson(operation)) };
  });
  // The digest covers the chart's values, so it would confirm a guess at them.
  const rendered = spec.rendered && { ...spec.rendered, digest: "" };
  return { ...spec, template: hideSpecSecrets(template), overrides, rendered };
}

function mayBeSecret(target: OverrideTarget | undefined): boolean {
  return !target?.kind || matchesGlob(target.kind, "Secret");
}
