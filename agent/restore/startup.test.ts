import { expect, onTestFinished, test, vi } from "vitest";
import { ObservedState } from "../state/observed.js";
import { createStartup } from "./startup.js";

/** The agent never catches up with the hub. */
function start(hubAnswers: boolean, lapsed = false) {
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  const caughtUp = vi.fn(async () => undefined);
  const context: any = { works: new Map(), ledger: {}, started: false, reporter: { caughtUp } };
  const startup = createStartup(context, () => undefined, false);
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  if (hubAnswers) startup.hubAnswered();
  if (lapsed) {
    Object.assign(context, { started: true, confirmed: true });
    startup.afterLapse(stop.signal);
  } else void startup.run(stop.signal);
  return async function hasStartedAt(ms: number): Promise<boolean> {
    clock.mockReturnValue(ms);
    if (hubAnswers) startup.hubAnswered();
    const calls = caughtUp.mock.calls.length;
    await vi.waitUntil(() => caughtUp.mock.calls.length > calls + 1, 10_000);
    return context.started;
  };
}

test("without a hub, the stored state is enforced", async () => {
  expect(await start(false)(0)).toBe(true);
});

test("a hub that answers gets 15 s to deliver, however often it answers", async () => {
  const hasStartedAt = start(true);
  expect([await hasStartedAt(14_999), await hasStartedAt(15_000)]).toEqual([false, true]);
});

test("after its Lease has lapsed, the agent waits 15 s for a hub that does not answer", async () => {
  const hasStartedAt = start(false, true);
  expect([await hasStartedAt(14_999), await hasStartedAt(15_000)]).toEqual([false, true]);
});

test("a lapse takes back the permission to prune, and drops the planned writes", () => {
  const work = { observed: new ObservedState(), desired: { dropPlannedWrites: vi.fn() } };
  work.observed.clearance = { state: "allowed" };
  const context: any = { works: new Map([["web", work]]), ledger: {}, confirmed: true };
  createStartup(context, () => undefined, false).afterLapse(AbortSignal.abort());
  expect([work.observed.clearance.state, context.confirmed]).toEqual(["unasked", false]);
  expect(work.desired.dropPlannedWrites).toHaveBeenCalled();
});
