import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { checkIntervalMs, checksAtOnce, createReceiptChecks } from "./receipt-checks.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("a check is repeated until no receipt is awaited, and may add itself while it runs", () => {
  const checks = createReceiptChecks();
  let runs = 0;
  function check() {
    checks.add(check);
    return ++runs < 3;
  }
  checks.add(check);
  checks.add(check);
  vi.advanceTimersByTime(checkIntervalMs);
  expect(runs).toBe(1);
  vi.advanceTimersByTime(10 * checkIntervalMs);
  expect(runs).toBe(3);
  expect(vi.getTimerCount()).toBe(0);
});

test("however many sessions wait, only so many are checked at once, and each gets its turn", () => {
  const checks = createReceiptChecks();
  const checked: number[] = [];
  const sessions = Array.from({ length: 3 * checksAtOnce }, (_, index) => index);
  for (const session of sessions) checks.add(() => checked.push(session) > 0);
  vi.advanceTimersByTime(checkIntervalMs);
  expect(checked).toHaveLength(checksAtOnce);
  vi.advanceTimersByTime(5 * checkIntervalMs);
  expect(checked).toEqual([...sessions, ...sessions]);
});

test("sessions that have their receipts delay no other", () => {
  const checks = createReceiptChecks();
  for (let index = 0; index < 10_000; index++) checks.add(() => false);
  const waiting = vi.fn(() => true);
  checks.add(waiting);
  vi.advanceTimersByTime(checkIntervalMs);
  expect(waiting).toHaveBeenCalledOnce();
});
