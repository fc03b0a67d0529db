import { expect, test } from "vitest";
import { condition } from "../../shared/work/condition.js";
import { problemOf } from "./problem.js";

const waiting = condition("Applied", "Unknown", "WaitingForWave", "Service shop/web: waiting for wave 0");

test.each([
  ["0 of 2 pods are available; CrashLoopBackOff: container app keeps exiting", "CrashLoopBackOff"],
  ["0 of 1 pods are ready; Unschedulable: no nodes; FailedMount: no secret", "Unschedulable"],
  [`${"x".repeat(400)}; ImagePullBackOff: container app cannot pull app:2`, "ImagePullBackOff"],
  ["0 of 2 pods are available", undefined],
  ["waiting for the alert CrashLoopBackOff to end", undefined],
])("finds the pods' reason behind a later wave (%#)", (message, reason) => {
  const ready = condition("Ready", "False", "InProgress", `Deployment shop/web: ${message}`);
  const problem = problemOf(waiting, [waiting, ready]);
  expect([problem.reason, problem.ofPods?.reason]).toEqual(["WaitingForWave", reason]);
});
