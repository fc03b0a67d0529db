import { describeObject } from "../kube/address.js";
import { type Decision, type PlanInput, waitsFor } from "../plan/decision.js";
import { isRepair } from "../plan/drift.js";
import { sharedResourceHold } from "../plan/ownership/sharing.js";
import { objectPause } from "../plan/pause-and-windows.js";
import { schedule } from "../plan/plan.js";
import { prunesInUse } from "../plan/prune/in-use.js";
import type { Change, Previewed } from "./change.js";

// The planner's reasons to wait, as notes on the changes.

/** Gives each change with its note, if the rule has one for it. */
type WaitRule = (all: readonly Previewed[], input: PlanInput) => (each: Previewed) => Change | undefined;

/** A failure holds back the prunes and the later waves. */
const behindFailure: WaitRule = (all, input) => {
  const waveOf = ({ item }: Previewed): number => item.desired?.options.wave ?? 0;
  const [failed] = all
    .filter(({ item, change }) => item.desired && change.error)
    .sort((a, b) => waveOf(a) - waveOf(b));
  if (!failed) return () => undefined;
  const waitsForWave = (each: Previewed): boolean =>
    each.item.desired !== undefined && !isRepair(each.item) && waveOf(each) > waveOf(failed);
  // What a pass would come to. A write of a later wave is still due, and holds prunes even if the failure does not.
  const afterDryRun = (each: Previewed): Decision => {
    const { item, next, change } = each;
    if (!item.desired || (waitsForWave(each) && !change.error)) return { item, next };
    return {
      item,
      next: change.error ? { is: "failed", error: change.error } : { is: "done", reason: "DryRun" },
    };
  };
  const scheduled = schedule(all.map(afterDryRun), { ...input, hold: undefined, stateUnwritable: false });
  const held = new Set(scheduled.filter((each) => waitsFor(each, "WaitingForApply")).map(({ item }) => item));
  const until = `for as long as ${describeObject(failed.item.address)} fails`;
  return (each) => {
    const { item, change, first } = each;
    if (first) return undefined;
    if (held.has(item)) return { action: "keep", note: `it would stay ${until}` };
    if (!waitsForWave(each)) return undefined;
    return { ...change, note: `it would wait ${until}, which is in an earlier wave` };
  };
};

const inUseByPods: WaitRule = (all) => {
  const waits = new Map([...prunesInUse(all)].map(([{ item }, wait]) => [item, wait]));
  return ({ item, change, first }) => {
    const wait = change.action === "prune" && !change.error && !first ? waits.get(item) : undefined;
    return wait?.is === "waiting" ? { ...change, note: wait.message } : undefined;
  };
};

const behindSharedResource: WaitRule = (all, input) => {
  const holdOf = sharedResourceHold(all, input);
  return ({ item, change }) => {
    const hold = change.error ? undefined : holdOf(item);
    return (
      hold && { ...(item.desired ? change : { action: "keep" }), note: `it would wait: ${hold.message}` }
    );
  };
};

function withNote(change: Change, note: string): Change {
  return { ...change, note: [change.note, note].filter(Boolean).join("; ") };
}

const paused: WaitRule =
  (_all, { hold }) =>
  ({ item, change }) => {
    const pause = hold && hold.reason !== "Starting" ? hold : objectPause(item);
    return pause && withNote(change, `it would wait: ${pause.message}`);
  };

const rules = [behindFailure, inUseByPods, behindSharedResource, paused];

export function withWaits(all: readonly Previewed[], input: PlanInput): readonly Previewed[] {
  return rules.reduce((previewed, rule) => {
    const noted = rule(previewed, input);
    return previewed.map((each) =>
      each.change.action === "unchanged" ? each : { ...each, change: noted(each) ?? each.change },
    );
  }, all);
}

/** `unready` names the dependencies that are not Ready, if any. Only repairs go ahead of them. */
export function withDependencyWait(all: readonly Previewed[], unready: string): readonly Previewed[] {
  if (!unready) return all;
  return all.map((each) =>
    each.change.action === "unchanged" || isRepair(each.item)
      ? each
      : { ...each, change: withNote(each.change, `it would wait for a dependency: ${unready}`) },
  );
}
