import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { isObject, type JsonObject, valueAt } from "../../shared/base/json.js";
import { hideSecretValues, hideSpecSecrets, isSecret, secretValuesOf } from "../../shared/secrets/mask.js";
import { lastAppliedAnnotation } from "../../shared/work/annotations.js";
import type { Seen } from "../controller/items.js";
import { applyLocally } from "../fields/local-apply.js";
import { type LiveObject, liveObject, wholeObject } from "../live/live-object.js";
import { manifestOf } from "../model/apply-patch.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Decision } from "../plan/decision.js";
import { type Change, differing } from "./change.js";

// A previewer chooses the spec, so masking the answer is not enough: "unchanged", a conflict or a field rule would each
// confirm a guess. Instead, what it may not learn is removed before planning, and those objects get no dry run.

/**
 * The spec without the caller's Secret values. A manifest that differs from the work's own in nothing else is taken to
 * be that one, so that it does not count as a change that runs hooks.
 */
export function withHeldValues(given: WorkSpec, held: WorkSpec | undefined): WorkSpec {
  const textOf = (manifest: Uint8Array): string => Buffer.from(manifest).toString();
  const originals = held?.workload?.manifests ?? [];
  const masked = (held && hideSpecSecrets(held).workload?.manifests) ?? [];
  const byMasked = new Map(masked.map((manifest, index) => [textOf(manifest), originals[index]]));
  const { workload } = hideSpecSecrets(given);
  if (!workload) return given;
  const manifests = workload.manifests.map((manifest) => byMasked.get(textOf(manifest)) ?? manifest);
  return { ...given, workload: { ...workload, manifests } };
}

const hasSecretValues = (object: JsonObject): boolean => isSecret(object) || secretValuesOf(object).size > 0;

/** Says only that the object exists. */
function withoutContent({ address }: Seen, live: LiveObject): LiveObject {
  const { apiVersion = null, kind = null } = wholeObject(live);
  const { uid, resourceVersion } = live;
  const namespace = address.namespace ? { namespace: address.namespace } : undefined;
  return liveObject({
    apiVersion,
    kind,
    metadata: { name: address.name, ...namespace, uid, resourceVersion },
  });
}

function withoutSecretValues(object: JsonObject): LiveObject {
  // On a custom resource that carries a Secret, kubectl's copy of it is not masked.
  const annotations = valueAt(object, "metadata", "annotations");
  if (isObject(annotations)) delete annotations[lastAppliedAnnotation];
  return liveObject(hideSecretValues(object));
}

/** Shows the keys and the metadata that change. */
function maskedChange(live: LiveObject | null | undefined, desired: DesiredObject): Change {
  const manifest = hideSecretValues(manifestOf(desired));
  const note = "not checked by the cluster: it holds Secret values";
  if (!live) return { action: "create", after: manifest, note };
  const before = wholeObject(live);
  const pair = differing(before, applyLocally(before, manifest, desired.options.manager).merged);
  return {
    ...(pair ? { action: "update", ...pair, note } : { action: "unchanged" }),
    valuesNotCompared: true,
  };
}

export interface Redaction {
  /** What the planner may see. */
  seen: Seen[];
  /** The change to an object that must get no dry run. Undefined for the others. */
  changeOf(decision: Decision): Change | undefined;
}

export function redactLive(read: readonly Seen[], isHeld: (key: string) => boolean): Redaction {
  const unheld = new Set<string>();
  const masked = new Set<string>();

  const seen = read.map((each): Seen => {
    const { key, desired, state } = each;
    if (desired && hasSecretValues(manifestOf(desired))) masked.add(key);
    if (!state.live) return each;
    if (!isHeld(key)) {
      unheld.add(key);
      return { ...each, state: { live: withoutContent(each, state.live) } };
    }
    const object = wholeObject(state.live);
    if (!hasSecretValues(object)) return each;
    masked.add(key);
    return { ...each, state: { live: withoutSecretValues(object) } };
  });

  function changeOf({ item: { key, desired, live }, next }: Decision): Change | undefined {
    // For any other decision, a preview applies nothing anyway.
    const applies = next.is === "step" || (next.is === "done" && next.reason === "Applied");
    if (!desired || !applies) return undefined;
    if (!unheld.has(key)) return masked.has(key) ? maskedChange(live, desired) : undefined;
    const note = "shown as written: it exists and no work holds it, so only an editor may compare it";
    return { action: "update", after: manifestOf(desired), note };
  }

  return { seen, changeOf };
}
