import { create } from "@bufbuild/protobuf";
import pLimit from "p-limit";
import { WorkStateSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import { WorkHeadSchema } from "../../proto/gen/spokework/v1/head_pb.js";
import { ObjectChangeSchema, type Preview, PreviewSchema } from "../../proto/gen/spokework/v1/status_pb.js";
import { encodeJson } from "../../shared/base/json.js";
import { maskSecretPair } from "../../shared/secrets/mask.js";
import { specDigest, unpackBundle } from "../../shared/work/bundle.js";
import { limits } from "../../shared/work/limits.js";
import { accessFor } from "../controller/cluster-access.js";
import type { Context } from "../controller/context.js";
import { unreadyDependencies } from "../controller/dependencies.js";
import { gatherItems, type Seen } from "../controller/items.js";
import { planInput } from "../controller/plan-work.js";
import { refuserFor, useTeamExecutor } from "../controller/team-limits.js";
import { requestsPerWork } from "../execute/gate.js";
import { objectKey } from "../kube/address.js";
import type { Generation } from "../model/generation.js";
import { resolveSpec } from "../model/resolve.js";
import { type Decision, isStep, type PlanInput } from "../plan/decision.js";
import { adoptRestored } from "../plan/ownership/uid-changed.js";
import { decide } from "../plan/plan.js";
import { createWork, stateOf, type Work } from "../state/work.js";
import { withBlockersGone } from "./blockers.js";
import { comparable, type Previewed, withKeepChange } from "./change.js";
import { type DryRun, dryRun, dryRunRecreate } from "./dry-run.js";
import { hookChanges, startDraft } from "./hooks.js";
import { withPrerequisites } from "./prerequisites.js";
import { readLive } from "./read-live.js";
import { redactLive, withHeldValues } from "./redaction.js";
import { withDependencyWait, withWaits } from "./waits.js";

/** A throwaway copy of the work that has accepted the generation. Nothing of it is stored or seen by other works. */
async function draftOf(context: Context, name: string, team: string, generation: Generation): Promise<Work> {
  const work = context.works.get(name);
  const state = work ? stateOf(work) : create(WorkStateSchema);
  const draft = createWork(name, state, work?.desired);
  const head = create(WorkHeadSchema, {
    name,
    team,
    digest: specDigest(generation.spec),
    markKey: state.head?.markKey,
    replacesFailure: work?.observed.hasFailed,
  });
  draft.desired.accept(head, generation, { hasObjects: draft.inventory.hasWritten(), stateLost: false });
  if (generation.spec.adopt) adoptRestored(draft.inventory);
  useTeamExecutor(context, draft);
  draft.observed.setResolved(await resolveSpec(context, name, (draft.desired.newest ?? generation).spec));
  return draft;
}

/** Observes and plans as a pass does, but orders nothing: one dry run cannot build on another anyway. */
async function planDraft(
  context: Context,
  draft: Work,
  seen: readonly Seen[],
): Promise<{ input: PlanInput; decisions: Decision[] }> {
  const items = gatherItems(context, draft, seen);
  await context.agentGuard(items, draft);
  const { input } = planInput(context, draft, items);
  return { input, decisions: decide(input) };
}

function toPreview(all: readonly Previewed[]): Preview {
  let room = limits.workBytes;
  const changes = all.map(({ item, change }) => {
    const { action, error, valuesNotCompared } = change;
    const [before, after] = maskSecretPair(comparable(change.before), comparable(change.after)).map(
      (object) => object && encodeJson(object),
    );
    room -= (before?.length ?? 0) + (after?.length ?? 0);
    const note = [change.note, room < 0 && "not shown: the diff is past 32 MiB"].filter(Boolean).join("; ");
    const resourceMeta = item.desired ? item.address : { ...item.address, ordinal: -1 };
    const bodies = room >= 0 && { before, after };
    return create(ObjectChangeSchema, { resourceMeta, action, error, note, valuesNotCompared, ...bodies });
  });
  return create(PreviewSchema, { changes });
}

/** What applying this bundle would do: a pass over a draft of the work, whose steps are executed as dry runs. */
export async function preview(
  context: Context,
  name: string,
  bundle: Uint8Array,
  redacted: boolean,
  team = "",
): Promise<Preview> {
  const work = context.works.get(name);
  const stored = work?.inventory.entries;
  const given = unpackBundle(bundle);
  const spec = redacted ? withHeldValues(given, work?.desired.newest?.spec) : given;
  const draft = await draftOf(context, name, team, { spec, bundle });
  const unready = draft.desired.operation?.awaitsDependencies
    ? unreadyDependencies(context.works, draft)
    : "";
  await startDraft(context, draft);
  // The gate stays shut, so only reads and dry runs can pass it.
  const access = { ...accessFor(context, draft, draft.desired.spec, () => false), dryRun: true };
  const read = await readLive(access, draft, refuserFor(context, draft));
  const redaction = redacted ? redactLive(read, (key) => context.works.holding(key).length > 0) : undefined;
  const seen = redaction?.seen ?? read;
  const { input, decisions } = await planDraft(context, draft, seen);

  const deleted = new Set(
    decisions.flatMap((decision) => (isStep(decision, "delete") ? decision.item.key : [])),
  );
  const run: DryRun = {
    cluster: { ...access, isDeleted: (address) => deleted.has(objectKey(address)) },
    input,
    attempts: draft.attempts,
  };
  const limit = pLimit(requestsPerWork);
  const results = await limit.map(decisions, async (decision) => {
    const change = redaction?.changeOf(decision) ?? (await dryRun(run, decision));
    if (!change) return [];
    // A team may give up an object that an outsider has come to share, but not see it.
    const hidden = !decision.item.desired && access.isOutsideTeam?.(decision.item.address);
    const shown = hidden ? { ...change, before: undefined, after: undefined } : change;
    return [{ ...decision, change: withKeepChange(shown, decision.item, stored) }];
  });
  let previewed: Previewed[] = results.flat();

  // The planner answers a failed update of an immutable field with a re-creation.
  if (draft.attempts.failedWrites.size > 0) {
    const { decisions: after } = await planDraft(context, draft, seen);
    const recreations = new Map(
      after.filter((each) => isStep(each, "recreate")).map((each) => [each.item.key, each]),
    );
    previewed = await limit.map(previewed, async (each) => {
      const recreation = recreations.get(each.item.key);
      return recreation ? { ...each, change: await dryRunRecreate(run, recreation) } : each;
    });
  }

  // Each dry run has seen the cluster as it is now. In an apply, the objects of a generation also meet each other.
  previewed = await withBlockersGone(run, withPrerequisites(previewed));
  return toPreview(
    withDependencyWait([...withWaits(previewed, input), ...hookChanges(context, draft)], unready),
  );
}
