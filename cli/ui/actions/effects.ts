import { isDeepStrictEqual } from "node:util";
import { objectName, type Work } from "../../../client/index.js";
import type { Action } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { nameSome } from "../../../shared/base/name-some.js";
import { secretValuesOf } from "../../../shared/secrets/mask.js";
import { hookOf, type OperationType } from "../../../shared/work/hooks.js";
import type { ObjectName } from "../../../shared/work/object-name.js";
import { counted } from "../../output/cells.js";
import { objectDetail } from "../../views/work.js";
import { type Content, objectKey } from "./content.js";

/** One thing that an action does. */
export interface Effect {
  text: string;
  /** It may delete objects, or overwrite another manager's fields. */
  destructive?: boolean;
}

const itemsShown = 20;

/** A sentence about these items, or none if there are none. */
function about(
  items: readonly string[],
  sentence: (listed: string) => string,
  destructive = false,
): Effect[] {
  if (items.length === 0) return [];
  return [{ text: sentence(nameSome(items, itemsShown)), destructive }];
}

function takenFields(work: Work): Effect[] {
  const conflicts = (work.status?.resourceStatus?.manifests ?? []).flatMap((object) =>
    object.resourceMeta && object.error?.cause.case === "applyConflict"
      ? [`${objectName(object.resourceMeta)}: ${objectDetail(object)}`]
      : [],
  );
  const more = conflicts.length - itemsShown;
  return [
    ...conflicts
      .slice(0, itemsShown)
      .map((conflict) => ({ text: `Takes these fields from their managers in ${conflict}.` })),
    ...(more > 0 ? [{ text: `Does the same in ${counted(more, "more object")}.` }] : []),
    {
      text: "Overwrites any other field of the work that is in conflict by then, this once.",
      destructive: true,
    },
  ];
}

export function syncEffects({ forceConflicts, rerun, skipHooks }: Action, work: Work): Effect[] {
  const hooks = (...states: string[]): string[] =>
    (work.status?.resourceStatus?.hooks ?? []).flatMap(({ resourceMeta, state }) =>
      resourceMeta && states.includes(state) ? [objectName(resourceMeta)] : [],
    );
  const [
    again = { text: "Applies the apply-once objects again, so they run a second time.", destructive: true },
  ] = about(
    hooks("Failed"),
    (listed) => `Deletes and runs again the hooks that have failed: ${listed}.`,
    true,
  );
  return [
    ...(forceConflicts ? takenFields(work) : []),
    ...(rerun ? [again] : []),
    ...(skipHooks
      ? about(hooks("Pending", "Running", "Failed"), (listed) => `Goes on without these hooks: ${listed}.`)
      : []),
    {
      text: `Reconciles the work to generation ${work.generation} now, also in a sync window that has manualSync.`,
    },
    ...about(leavingObjects(work), (listed) => `May prune what the work no longer lists: ${listed}.`, true),
  ];
}

/** Objects that the work has dropped, and that are still on the cluster. */
function leavingObjects({ status }: Work): string[] {
  return (status?.resourceStatus?.manifests ?? []).flatMap(({ resourceMeta, leaving }) =>
    resourceMeta && leaving ? [objectName(resourceMeta)] : [],
  );
}

export function resumeEffects(work: Work): Effect[] {
  const lags = work.status?.observedGeneration !== work.generation;
  const text = work.tombstone
    ? "Carries out the deletion of the work."
    : `Reconciles the work to generation ${work.generation}, which undoes changes that were made meanwhile.`;
  return [
    { text, destructive: work.tombstone !== undefined || lags },
    ...about(leavingObjects(work), (listed) => `Prunes what the work no longer lists: ${listed}.`, true),
  ];
}

/** `held` is what the cluster has of the work, which may be more than its newest generation lists. */
export function rollbackEffects(
  present: Content,
  target: Content,
  held: readonly ObjectName[] = [],
): Effect[] {
  const ordinary = ({ objects }: Content) => [...objects].filter(([, { manifest }]) => !hookOf(manifest));
  // Only the cluster knows which custom kinds have no namespace. Their manifests were given one.
  const anywhere = (object: ObjectName): string => objectKey({ ...object, namespace: "" });
  const clusterScoped = new Set(held.filter(({ namespace }) => !namespace).map(anywhere));
  const keyOf = (object: ObjectName): string =>
    clusterScoped.has(anywhere(object)) ? anywhere(object) : objectKey(object);
  const byKey = <T extends ObjectName>(objects: T[]) =>
    new Map(objects.map((object) => [keyOf(object), object]));

  const before = byKey(ordinary(present).map(([, object]) => object));
  const after = byKey(ordinary(target).map(([, object]) => object));
  const names = (entries: [string, ObjectName][]): string[] =>
    entries.map(([, object]) => objectName(object));
  const dropped = [...byKey([...before.values(), ...held])].filter(([key]) => !after.has(key));
  const added = [...after].filter(([key]) => !before.has(key));
  const changed = [...after].filter(
    ([key, { manifest }]) => before.has(key) && !isDeepStrictEqual(before.get(key)?.manifest, manifest),
  );
  const hooksOn = (operation: OperationType): string[] =>
    names(
      [...target.objects].filter(([, { manifest }]) =>
        hookOf(manifest)?.events.some(({ on }) => on === operation),
      ),
    );
  const unlisted =
    present.rendered ||
    target.rendered ||
    !isDeepStrictEqual(present.options.overrides, target.options.overrides);
  return [
    ...about(names(dropped), (listed) => `Deletes, unless they are marked to be kept: ${listed}.`, true),
    ...(unlisted
      ? [
          {
            text: "What is rendered or overridden for each cluster goes back too, and may lose objects that are not listed here.",
            destructive: true,
          },
        ]
      : []),
    ...about(names(changed), (listed) => `Changes ${listed}.`),
    ...about(names(added), (listed) => `Creates ${listed}.`),
    ...about(hooksOn("rollback"), (listed) => `Runs the hooks ${listed}.`),
    ...about(
      hooksOn("upgrade"),
      (listed) => `Where that generation never started, this is an upgrade, which runs ${listed}.`,
    ),
    ...about(
      names([...after].filter(([key, { manifest }]) => before.has(key) && secretValuesOf(manifest).size > 0)),
      (listed) => `Puts back the Secret values of ${listed}, which are not compared.`,
    ),
  ];
}
