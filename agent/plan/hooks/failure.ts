import type { HookFailed, ResourceError } from "../../../proto/gen/spokework/v1/status_pb.js";
import { type Json, type JsonObject, listAt, textAt, valueAt } from "../../../shared/base/json.js";
import { resourceError } from "../../../shared/work/resource-error.js";
import { numberAt } from "../../health/ready-condition.js";
import { describeObject } from "../../kube/address.js";
import type { HookRun } from "../../model/hook-runs.js";

/** How a container ended. */
export type Exit = Pick<HookFailed, "reason" | "exitCode" | "terminationMessage">;

export function describeRun({ phase, address }: HookRun): string {
  return `the ${phase} hook ${describeObject(address)}`;
}

export function hookFailed(run: HookRun, reason: string, message: string, exit?: Exit): ResourceError {
  const said = exit?.terminationMessage ? `: ${exit.terminationMessage}` : "";
  const ended = exit ? `; its pod ended with exit code ${exit.exitCode} (${exit.reason})${said}` : "";
  const value = {
    phase: run.phase,
    hook: describeObject(run.address),
    ...exit,
    reason: (reason === "Failed" && exit?.reason) || reason,
  };
  return resourceError(`${describeRun(run)} failed: ${message}${ended}`, { case: "hookFailed", value });
}

/** The last container of these pods to end in failure. Its message is as the container wrote it. */
export function lastExit(pods: readonly JsonObject[]): { pod: JsonObject; exit: Exit } | undefined {
  const ends = pods.flatMap((pod) =>
    ["initContainerStatuses", "containerStatuses"]
      .flatMap((list) => listAt(pod, "status", list))
      .map(
        (status): Json =>
          valueAt(status, "state", "terminated") ?? valueAt(status, "lastState", "terminated") ?? null,
      )
      .filter((end) => numberAt(end, "exitCode"))
      .map((end) => ({ pod, end })),
  );
  const last = ends
    .sort((a, b) => textAt(a.end, "finishedAt").localeCompare(textAt(b.end, "finishedAt")))
    .at(-1);
  if (!last) return undefined;
  const { pod, end } = last;
  const exit = {
    exitCode: numberAt(end, "exitCode"),
    reason: textAt(end, "reason") || "Error",
    terminationMessage: textAt(end, "message"),
  };
  return { pod, exit };
}

/** The names of the Secrets that a pod's containers can read from their environment or their volumes. */
export function secretsOf(value: Json | undefined): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    ["secretKeyRef", "secretRef", "secret"].includes(key)
      ? textAt(inner, "secretName") || textAt(inner, "name") || []
      : secretsOf(inner),
  );
}
