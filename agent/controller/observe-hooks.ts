import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { decodeJson, type JsonObject, listAt, textAt } from "../../shared/base/json.js";
import { scrubText } from "../../shared/secrets/scrub.js";
import { corePath, objectPath } from "../kube/address.js";
import type { KubeClient } from "../kube/client.js";
import { runsToAnEnd } from "../kube/kinds.js";
import { shortened } from "../kube/message-length.js";
import { succeeded } from "../kube/response.js";
import { listAll } from "../kube/watch.js";
import { type LiveObject, wholeObject } from "../live/live-object.js";
import { isHookRun } from "../model/hook-runs.js";
import type { Item } from "../model/item.js";
import { type Exit, hookFailed, lastExit, secretsOf } from "../plan/hooks/failure.js";
import { type Failure, type HookItem, observeRun, subjectOf, withOutcome } from "../plan/hooks/run-state.js";
import type { Work } from "../state/work.js";
import type { Context } from "./context.js";

type Send = KubeClient["send"];

export function isHookItem(item: Item): item is HookItem {
  return isHookRun(item.desired);
}

/** A Pod itself, or the pods of a Job. None if they cannot be read. */
async function podsOf(send: Send, { address }: HookItem, subject: LiveObject): Promise<JsonObject[]> {
  if (address.kind === "Pod") return [wholeObject(subject)];
  const pods: JsonObject[] = [];
  const query = { labelSelector: `job-name=${address.name}` };
  await listAll(send, { path: corePath("pods", address.namespace), query }, (pod) => {
    if (listAt(pod, "metadata", "ownerReferences").some((owner) => textAt(owner, "uid") === subject.uid))
      pods.push(pod);
  });
  return pods;
}

/** The Secrets that the pod mounts, whoever made them. Undefined if one cannot be read. */
async function mountedSecrets(send: Send, pod: JsonObject): Promise<JsonObject[] | undefined> {
  const namespace = textAt(pod, "metadata", "namespace");
  const answers = await Promise.all(
    [...new Set(secretsOf(pod.spec))].map((name) =>
      send({
        method: "GET",
        path: objectPath({ group: "", version: "v1", resource: "secrets", namespace, name }),
      }),
    ),
  );
  if (answers.some((answer) => !succeeded(answer) && answer.code !== 404)) return undefined;
  return answers.filter(succeeded).map(({ body }) => body);
}

function listedSecrets({ observed }: Work): JsonObject[] {
  return [observed.resolved, observed.waiting]
    .flatMap((resolved) =>
      resolved ? [...resolved.objects, ...resolved.hooks.map(({ object }) => object)] : [],
    )
    .flatMap(({ address, bytes }) => (address.kind === "Secret" ? [decodeJson(bytes) as JsonObject] : []));
}

/** The error of a failed run, with how its pod ended. It is read now, as a delete policy may remove the pod next. */
async function explain(
  { gate }: Context,
  work: Work,
  item: HookItem,
  subject: LiveObject | undefined,
  failure: Failure,
): Promise<ResourceError> {
  const send = gate.sender(work.desired.newest?.spec, () => false);
  const last = subject && runsToAnEnd(item.address) ? lastExit(await podsOf(send, item, subject)) : undefined;
  const mounted = last?.exit.terminationMessage ? await mountedSecrets(send, last.pod) : [];
  const secrets = [...listedSecrets(work), ...(mounted ?? [])];
  const scrub = (text: string): string => shortened(scrubText(text, secrets).trim());
  const exit: Exit | undefined = last && {
    ...last.exit,
    terminationMessage: mounted
      ? scrub(last.exit.terminationMessage)
      : "(left out, as it may hold a Secret's value)",
  };
  return hookFailed(item.desired, failure.reason, scrub(failure.message), exit);
}

/** Records what the hooks' objects show: that a run has started, has succeeded or has failed. */
export async function recordHookOutcomes(
  context: Context,
  work: Work,
  items: readonly Item[],
): Promise<void> {
  const { desired, inventory } = work;
  const { operation } = desired;
  if (!operation || operation.skipsHooks) return;
  for (const item of items.filter(isHookItem)) {
    if (!item.desired.on.some((type) => type === operation.type)) continue;
    const known = inventory.once.records.get(item.desired.digest);
    const found = observeRun(item, known, { now: context.now(), uncertain: operation.uncertain });
    if (!found) continue;
    const { record, failure } = found;
    const error = failure && (await explain(context, work, item, subjectOf(item, known), failure));
    if (desired.operation?.id !== operation.id) return;
    if (error) context.log.warn({ work: work.name, object: item.key }, error.message);
    inventory.once.setOfHook(error ? withOutcome(record, error) : record);
  }
}
