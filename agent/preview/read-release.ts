import { create } from "@bufbuild/protobuf";
import pLimit from "p-limit";
import type { TeamLimits } from "../../proto/gen/spokework/v1/head_pb.js";
import type { ReadReleaseRequest, WantedObject } from "../../proto/gen/spokework/v1/render_pb.js";
import { type HelmRelease, WorkSpecSchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { encodeJson, isObject, type JsonObject, textAt, valueAt } from "../../shared/base/json.js";
import { manifestFromValue } from "../../shared/validation/normalize-manifest.js";
import { splitApiVersion } from "../../shared/work/api-version.js";
import { namesRelease } from "../../shared/work/helm-release.js";
import { readIntent } from "../../shared/work/signature.js";
import { executorProblem, mayInherit } from "../../shared/work/team-limits.js";
import type { Context } from "../controller/context.js";
import { isHeldOutside, reachProblem } from "../controller/team-limits.js";
import { requestsPerWork } from "../execute/gate.js";
import { type Address, objectPath } from "../kube/address.js";
import { apiError } from "../kube/api-error.js";
import type { KubeClient } from "../kube/client.js";
import { listReleaseRecords, recordAddress, releaseManifests } from "../kube/helm-releases.js";
import { succeeded } from "../kube/response.js";
import { runningAs } from "../model/generation.js";
import { distrust } from "../model/trust.js";

/** A read changes nothing that would mark its signature as used, so the signature expires instead. */
const signatureLastsMs = 10 * 60_000;

function requireSignature({ trust, now }: Context, request: ReadReleaseRequest, release: HelmRelease): void {
  const { name: work, signature, executor } = request;
  const intent = readIntent(release, executor);
  const fault = distrust(trust, { work, intent, signature, hubLabels: {}, lastSignedAt: 0n });
  if (fault) throw new Error(fault);
  if (trust.keys.length > 0 && Math.abs(now() - Number(signature?.signedAt)) > signatureLastsMs)
    throw new Error("the read was not signed within the last ten minutes");
}

/** Whoever may write Secrets in one namespace can forge a record, so the object must name the release too. */
function belongsTo(release: HelmRelease, live: JsonObject): boolean {
  // Helm does not mark a hook with its release.
  if (textAt(live, "metadata", "annotations", "helm.sh/hook"))
    return textAt(live, "metadata", "namespace") === release.namespace;
  return namesRelease(live, release);
}

interface Reader {
  send: KubeClient["send"];
  /** False for an object that is not the caller's team's to read. */
  mayRead(address: Address): boolean;
}

/** Undefined if the answer has one of the `absent` codes, or the object may not be read. */
async function readLive(
  { discovery }: Context,
  { send, mayRead }: Reader,
  release: HelmRelease,
  manifest: JsonObject,
  absent: readonly number[] = [404],
): Promise<JsonObject | undefined> {
  const kind = { ...splitApiVersion(textAt(manifest, "apiVersion")), kind: textAt(manifest, "kind") };
  const name = textAt(manifest, "metadata", "name");
  if (!name) return undefined;
  const { served, failure } = await discovery.find(kind);
  if (failure) throw new Error(`the API of ${kind.kind} does not answer`);
  if (!served) return undefined;
  const namespace = served.namespaced ? textAt(manifest, "metadata", "namespace") || release.namespace : "";
  const address = { ...served, namespace, name };
  if (!mayRead(address)) return undefined;
  const response = await send({ method: "GET", path: objectPath(address) });
  if (absent.includes(response.code)) return undefined;
  if (!succeeded(response)) throw new Error(apiError(response, address).message);
  const live = response.body;
  if (!isObject(live)) return undefined;
  const { managedFields: _managedFields, ...metadata } = valueAt(live, "metadata") as JsonObject;
  return { ...live, metadata };
}

async function readWanted(
  context: Context,
  reader: Reader,
  { name: work }: ReadReleaseRequest,
  release: HelmRelease,
  { apiVersion, kind, namespace, name }: WantedObject,
): Promise<Uint8Array[]> {
  const manifest = { apiVersion, kind, metadata: { namespace, name } };
  // These go into a URL.
  manifestFromValue(manifest);
  // A chart may look up anything, and the work cannot overwrite what it may not read.
  const live = await readLive(context, reader, release, manifest, [403, 404]);
  if (!live) return [];
  const entries = [...(context.works.get(work)?.inventory.entries.values() ?? [])];
  const isOwn = entries.some(
    ({ uid, owned, lastApply }) => (owned || lastApply) && uid === textAt(live, "metadata", "uid"),
  );
  return [isOwn || namesRelease(live, release) ? encodeJson(live) : new Uint8Array()];
}

function readerFor(
  context: Context,
  request: ReadReleaseRequest,
  release: HelmRelease,
  team?: TeamLimits,
): Reader {
  const written = { spec: create(WorkSpecSchema, { executor: request.executor }), bundle: new Uint8Array() };
  const send = context.gate.sender(runningAs(written, team).spec, () => false);
  if (!team) return { send, mayRead: () => true };
  const problem = executorProblem(team, request) ?? reachProblem(context, team, recordAddress(release, ""));
  if (problem) throw new Error(problem);
  return {
    send,
    mayRead: (address) =>
      !reachProblem(context, team, address) && !isHeldOutside(context, team.name, request.name, address),
  };
}

/**
 * What `lookup` may find when a work adopts a Helm release: the release's live objects or, where there is no such
 * release, the manifests that the agent holds for the work, which the hub may have lost.
 */
export async function readRelease(
  context: Context,
  request: ReadReleaseRequest,
  team?: TeamLimits,
): Promise<Uint8Array[]> {
  const { name, release, object } = request;
  if (!release) throw new Error("the request names no release");
  requireSignature(context, request, release);
  const reader = readerFor(context, request, release, team);
  if (object) return readWanted(context, reader, request, release, object);
  const { records, failure } = await listReleaseRecords(reader.send, release);
  if (failure) throw new Error(apiError(failure, recordAddress(release, "")).message);
  if (records.length === 0) {
    const held = context.works.get(name)?.desired;
    return held && mayInherit(team?.name ?? "", held.head.team) ? (held.spec?.workload?.manifests ?? []) : [];
  }
  const objects = await pLimit(requestsPerWork).map(await releaseManifests(records), (manifest) =>
    readLive(context, reader, release, manifest),
  );
  return objects.flatMap((live) => (live && belongsTo(release, live) ? encodeJson(live) : []));
}
