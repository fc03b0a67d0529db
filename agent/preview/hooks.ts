import type { Context } from "../controller/context.js";
import { hookRunsOf } from "../controller/hook-items.js";
import { typeOf } from "../controller/operation.js";
import { type Refuser, refuserFor } from "../controller/team-limits.js";
import { manifestOf } from "../model/apply-patch.js";
import type { HookRun } from "../model/hook-runs.js";
import { isAt } from "../model/operation.js";
import type { Work } from "../state/work.js";
import type { Previewed } from "./change.js";

/** Takes a draft past its waits, with the type of operation that a pass would find. */
export async function startDraft(context: Context, draft: Work): Promise<void> {
  const { desired, observed } = draft;
  const { operation } = desired;
  if (!operation || !observed.resolved) return;
  const type = isAt(operation, "new")
    ? await typeOf(context, draft, operation, observed.resolved)
    : operation.type;
  desired.advance({ ...operation, type, stage: "apply", awaitsDependencies: false });
}

function changeOf(run: HookRun, type: string, refuse: Refuser | undefined): Previewed {
  const { key, generateName, phase } = run;
  // A generated name differs from one cluster and one apply to the next.
  const name = generateName ? `${generateName}*` : run.address.name;
  const after = manifestOf(run);
  Object.assign(after.metadata ?? {}, { name });
  const error = run.error ? undefined : refuse?.({ ...run, desired: run, forHooks: true });
  return {
    item: { key, address: { ...run.address, name }, desired: run, live: undefined, sharers: [] },
    next: { is: "step", action: "create" },
    change: { action: "run", after, error, note: `${phase} hook of this ${type}` },
  };
}

/** The hooks that applying the draft would run if nothing fails, in order. They get no dry run. */
export function hookChanges(context: Context, draft: Work): Previewed[] {
  const { operation } = draft.desired;
  if (!operation || operation.skipsHooks) return [];
  return hookRunsOf(draft)
    .filter(({ on, phase }) => on.some((type) => type === operation.type) && phase !== "on-failure")
    .filter(({ digest }) => !draft.inventory.once.records.has(digest))
    .map((run) => changeOf(run, operation.type, refuserFor(context, draft)));
}
