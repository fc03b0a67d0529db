import pLimit from "p-limit";
import type { WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import type { Address } from "../kube/address.js";
import type { LiveState } from "../live/live-cache.js";
import type { DesiredObject } from "../model/desired-object.js";
import { backsOff, type Item } from "../model/item.js";
import { type Resolved, resolveSpec } from "../model/resolve.js";
import type { Work } from "../state/work.js";
import { evaluateRules, hasRules, needsObserving } from "../status/evaluate-rules.js";
import type { Context } from "./context.js";
import { hookRunsOf, prerequisitesOf } from "./hook-items.js";
import { droppedBy, gatherItems, wantedBy } from "./items.js";
import { recordHookOutcomes } from "./observe-hooks.js";
import { mayNeedReinstall, reinstallIfGone } from "./rebuilt-cluster.js";
import { reachRefusal, refuserFor, useTeamExecutor } from "./team-limits.js";

const unseen: LiveState = { live: undefined };
const rulesAtOnce = 8;

/** Resolves a generation, unless one of `known` has. It asks again for missing kinds when that may help. */
async function resolved(
  context: Context,
  name: string,
  spec: WorkSpec,
  known: (Resolved | undefined)[],
): Promise<Resolved> {
  const earlier = known.find((each) => each?.spec === spec);
  const attempt = earlier?.unresolved?.attempt;
  if (earlier && !attempt) return earlier;
  // A CRD of the work that has become Ready, or has changed, may bring a missing kind.
  const basis = (earlier ? [...earlier.objects, ...earlier.hooks.map(({ object }) => object)] : [])
    .filter(({ defines, error }) => defines && !error)
    .map(({ address }) => context.cache.get(address).live)
    .map((live) => (live?.ready.status === "True" ? live.resourceVersion : ""))
    .join();
  if (earlier && basis === attempt?.basis && backsOff(attempt, context.now())) return earlier;
  return resolveSpec(context, name, spec, earlier && { earlier, basis });
}

async function resolve(context: Context, { name, desired, inventory, observed }: Work): Promise<void> {
  const { spec } = desired;
  const waiting = desired.waits ? desired.waiting?.spec : undefined;
  const known = [observed.resolved, observed.waiting];
  if (spec) {
    const next = await resolved(context, name, spec, known);
    if (next.objects !== observed.resolved?.objects && !next.unresolved)
      inventory.once.retireAllBut(new Set(next.objects.map(({ digest }) => digest)));
    observed.setResolved(next);
  }
  observed.setWaiting(waiting && (await resolved(context, name, waiting, known)));
}

/** The hooks, and what they need first. */
function wantedForHooks(work: Work): readonly DesiredObject[] {
  const runs = hookRunsOf(work);
  return runs.length > 0 ? [...prerequisitesOf(work, runs), ...runs] : runs;
}

/** The objects that the work watches: those that it wants, and the rest of its inventory. */
export function addressesOf(work: Work): Address[] {
  const wanted = new Map(
    [...wantedForHooks(work), ...wantedBy(work)].flatMap(({ key, address, error }) =>
      error ? [] : [[key, address]],
    ),
  );
  const others = [...work.inventory.entries].flatMap(([key, { resourceMeta }]) =>
    wanted.has(key) ? [] : (resourceMeta ?? []),
  );
  return [...wanted.values(), ...others];
}

async function watch(context: Context, work: Work): Promise<void> {
  const versions = `${work.desired.version} ${work.inventory.addressVersion}`;
  if (work.observed.watchedAt === versions) return;
  work.observed.watchedAt = versions;
  const addresses = addressesOf(work);
  const inReach = work.desired.head.team
    ? addresses.filter((each) => !reachRefusal(context, work, each))
    : addresses;
  await context.cache.follow(work.name, inReach);
}

/** Watches run as the agent, so a work with an executor sees only what that executor has been able to read. */
function visibleState(
  { cache }: Context,
  work: Work,
  object: DesiredObject,
  spec: WorkSpec | undefined,
): LiveState {
  if (object.error) return unseen;
  const state = cache.get(object.address);
  if (!spec?.executor || state.fault) return state;
  const readAt = work.observed.readable.get(object.key);
  if (readAt === undefined) return unseen;
  const reveals = hasRules(object) || object.options.strategy === "ReadOnly";
  return reveals && state.live && state.live.resourceVersion !== readAt ? unseen : state;
}

/** Evaluates the condition and feedback rules of the objects that have changed since the last time. */
async function evaluateChanged(
  { name, observed: { observations } }: Work,
  wanted: readonly DesiredObject[],
  states: readonly LiveState[],
): Promise<void> {
  const due = wanted.flatMap((object, index) => {
    const subject = states[index]?.live ?? states[index]?.last;
    if (!subject || !needsObserving(object)) return [];
    const known = observations.get(object.key);
    return known?.subject === subject && known.options === object.options ? [] : { object, subject };
  });
  if (due.length === 0) return;
  const withFeedback = wanted.filter(({ options }) => options.feedbackRules.length > 0).length;
  await pLimit(rulesAtOnce).map(due, async ({ object, subject }) =>
    observations.set(object.key, await evaluateRules(name, object, subject, withFeedback)),
  );
}

/** All that is known of each object now, from the watches. It holds only if the desired state has kept its version. */
export async function observe(context: Context, work: Work): Promise<Item[] | undefined> {
  const { desired, observed } = work;
  if (mayNeedReinstall(context, work)) await reinstallIfGone(context, work);
  useTeamExecutor(context, work);
  const { version } = desired;
  await resolve(context, work);
  if (desired.version === version) await watch(context, work);
  const wanted = wantedBy(work);
  const refuse = refuserFor(context, work);
  const stateOf = (object: DesiredObject, forHooks: boolean): LiveState =>
    refuse?.({ ...object, desired: object, forHooks })
      ? unseen
      : visibleState(context, work, object, forHooks ? desired.newest?.spec : desired.spec);
  const states = wanted.map((object) => stateOf(object, false));
  const forHooks = wantedForHooks(work).map((object) => ({ object, state: stateOf(object, true) }));
  const running = forHooks.filter(
    ({ object }) => work.inventory.once.records.get(object.digest)?.outcome.length === 0,
  );
  await evaluateChanged(work, wanted, states);
  const refined = await (running.length === 0
    ? context.refineReadiness(work, wanted, states)
    : context.refineReadiness(
        work,
        [...wanted, ...running.map(({ object }) => object)],
        [...states, ...running.map(({ state }) => state)],
      ));
  if (desired.version !== version) return undefined;

  const items = gatherItems(context, work, [
    ...wanted.map((object, index) => {
      const { key, address } = object;
      const state = states[index] ?? unseen;
      const results = (state.live ?? state.last) && observed.observations.get(key);
      return { key, address, desired: object, state, observed: refined.get(key) ?? results };
    }),
    ...droppedBy(work).map(({ key, address }) => ({ key, address, state: context.cache.get(address) })),
    ...forHooks.map(({ object, state }) => {
      const { key, address } = object;
      return { key, address, desired: object, state, observed: refined.get(key), forHooks: true };
    }),
  ]);
  observed.finishIndexing();
  if (forHooks.length > 0) await recordHookOutcomes(context, work, items);
  await context.agentGuard(items, desired.head);
  // Without its manifests, a work would seem to have dropped every object.
  return desired.spec || desired.head.tombstone ? items : items.filter((item) => item.forHooks);
}
