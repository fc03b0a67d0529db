import type { WorkSetRecord, WorkSetRevision } from "../../../proto/gen/spokework/v1/fleet_store_pb.js";
import type { WorkRecord } from "../../../proto/gen/spokework/v1/store_pb.js";
import { extended } from "../../../shared/base/extended.js";
import { inputsOf } from "../../index/entries.js";
import type { HubState } from "../../index/hub-state.js";
import { hubAuthor } from "../../model/next-stamp.js";
import type { Table } from "../../store/table.js";
import type { StepInput } from "../../works/step-input.js";
import { writeWork } from "../../works/write.js";
import { entryOf } from "../generations/history.js";
import type { RenderCache, RenderedWork } from "../generations/render-cache.js";
import type { Snapshot } from "../generations/snapshot.js";
import { actionStep } from "../placement/action-step.js";
import { type Action, nextAction, type Target } from "../placement/next-action.js";
import { keepingAll, renderSkipped, skippedRevisions } from "../placement/skipped-generations.js";
import { renderAttempt } from "../status/cluster-progress.js";
import type { Observations } from "./observations.js";

export interface PlaceDeps {
  state: HubState;
  workSets: Table<WorkSetRecord>;
  renderCache: RenderCache;
}

const generationsIn = (revisions: readonly WorkSetRevision[]): string =>
  revisions.map((each) => entryOf(each).generation).join();

/**
 * Renders and writes what is due for the WorkSet's work on one cluster. Returns false if nothing is due, or if the
 * generation does not render there, which it records in `observations`.
 */
export async function placeWork(
  { state, workSets, renderCache }: PlaceDeps,
  observations: Observations,
  name: string,
  cluster: string,
): Promise<boolean> {
  function due(): { snapshot: Snapshot; target: Target; action: Action } | undefined {
    const record = state.store.signal.aborted ? undefined : workSets.get(name);
    const snapshot = record && observations.snapshotFor(record);
    const target = snapshot && observations.target(snapshot, cluster);
    const action = snapshot && target && nextAction(snapshot, target);
    return action && { snapshot, target, action };
  }

  const planned = due();
  if (!planned) return false;
  const revision = planned.action.kind === "apply" ? planned.action.revision : undefined;
  const attempt = revision ? renderAttempt(revision, planned.target.cluster) : "";
  const inputs = inputsOf(planned.target.cluster, name);
  const revisions = skippedRevisions(planned.snapshot, planned.target.cluster, planned.action);
  const skipped = await renderSkipped(renderCache, inputs, revisions);

  // Rendering takes time, so the step decides again, and uses what was rendered only if it still fits.
  function step(input: StepInput, rendered: RenderedWork | undefined): WorkRecord | undefined {
    const { snapshot, target, action } = due() ?? {};
    if (!snapshot || !target || !action) return undefined;
    if (generationsIn(skippedRevisions(snapshot, target.cluster, action)) !== generationsIn(revisions))
      return undefined;
    const fits =
      action.kind === "apply" &&
      entryOf(action.revision).digest === revision?.generation?.digest &&
      renderAttempt(action.revision, target.cluster) === attempt;
    return actionStep(
      snapshot,
      target.cluster,
      action,
      extended(input, { skipped }),
      fits ? rendered : undefined,
    );
  }

  const write = (rendered?: RenderedWork): Promise<boolean> =>
    keepingAll(state.store.blobs, skipped, () =>
      writeWork(state, { cluster, name, author: hubAuthor }, (input) => step(input, rendered)),
    );
  if (!revision) return write();
  const obstacle = await renderCache.withRendered(entryOf(revision), inputs, write);
  if (obstacle) observations.setFault(cluster, { ...obstacle, attempt });
  return !obstacle;
}

/** Finds a missing value or variant before the rollout reaches the cluster, so that it shows at once. */
export async function checkRender(
  { workSets, renderCache }: PlaceDeps,
  observations: Observations,
  name: string,
  cluster: string,
): Promise<void> {
  const record = workSets.get(name);
  const snapshot = record && observations.snapshotFor(record);
  const target = snapshot && observations.target(snapshot, cluster);
  if (!snapshot || !target || !observations.needsCheck(snapshot, target)) return;
  const attempt = renderAttempt(snapshot.newest, target.cluster);
  const inputs = inputsOf(target.cluster, name);
  const obstacle = (await renderCache.load(entryOf(snapshot.newest))).renderer.obstacle(inputs);
  observations.setChecked(cluster, attempt);
  if (obstacle) observations.setFault(cluster, { ...obstacle, attempt });
}
