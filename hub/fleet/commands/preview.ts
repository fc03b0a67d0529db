import type { MessageInitShape } from "@bufbuild/protobuf";
import { LRUCache } from "lru-cache";
import type { ApplyClusterRequest } from "../../../proto/gen/spokework/v1/cluster_pb.js";
import type {
  PreviewWorkSetRequest,
  PreviewWorkSetResponseSchema,
} from "../../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSpec } from "../../../proto/gen/spokework/v1/spec_pb.js";
import { badInput, SpokeworkError } from "../../../shared/base/errors.js";
import { packBundle } from "../../../shared/work/bundle.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import { decodeValues, normalizeValues } from "../../../shared/workset/cluster-values.js";
import { createRenderer, type RenderedCluster } from "../../../shared/workset/render.js";
import type { ClusterInputs } from "../../../shared/workset/substitution.js";
import { requireCluster } from "../../clusters/register.js";
import type { Previews } from "../../delivery/previews.js";
import type { Question } from "../../delivery/session.js";
import { type ClusterEntry, inputsOf, labelsOf } from "../../index/entries.js";
import { isNameTaken } from "../../index/work-state.js";
import { type CallContext, maySeeSecrets } from "../../model/call-context.js";
import { teamFor } from "../../teams/admission.js";
import { hasCluster, limitsOf } from "../../teams/record.js";
import { specComparer } from "../../works/same-spec.js";
import type { Fleet } from "../controller/controller.js";
import { liveUid } from "../removal/work-removal.js";
import { mayAdopt } from "../status/adoption.js";
import { isOtherTeamsWork } from "../status/cluster-progress.js";
import { givenVariants } from "./given-variants.js";
import { normalized } from "./validate.js";

type Answer = MessageInitShape<typeof PreviewWorkSetResponseSchema>;

/** Agents spend most of a preview waiting for their API servers, so many are asked side by side. */
const askedAtOnce = 64;
const keptRenders = 16;
/** For each agent, so that one that does not answer cannot block the other clusters' results. */
const timeoutMs = 120_000;

/** Asks the agent what the bundle would change. A cluster's failure is an answer like any other. */
export async function previewBundle(
  previews: Previews,
  cluster: string,
  { name, team }: Pick<Question, "name" | "team">,
  bundle: Promise<Uint8Array>,
  { caller, signal }: CallContext,
): Promise<Answer["result"]> {
  const limited = AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]);
  try {
    const question = { name, team, body: await bundle, redacted: !maySeeSecrets(caller) };
    return { case: "preview", value: await previews.preview(cluster, question, limited) };
  } catch (error) {
    return {
      case: "failure",
      value: error instanceof SpokeworkError ? error.message : "the agent did not answer",
    };
  }
}

/** The labels and values that a Cluster document would set. */
export function documentInputs({
  name,
  labels,
  spec,
}: Pick<ApplyClusterRequest, "name" | "labels" | "spec">): ClusterInputs {
  return { name, labels, values: decodeValues(normalizeValues(spec)) };
}

export const inTheWay = (name: string): Answer["result"] => ({
  case: "failure",
  value: `a work ${name} that was made by hand is in the way`,
});

/** Answers in the order of the clusters' names, and asks only a few agents ahead of the reader. */
export async function* previewWorkSet(
  fleet: Fleet,
  previews: Previews,
  request: PreviewWorkSetRequest,
  context: CallContext,
): AsyncIterable<Answer> {
  const { state } = fleet;
  const { epoch } = state.store;
  const { name, cluster: only } = request;
  const spec = await normalized(request.spec);
  const redacted = !maySeeSecrets(context.caller);
  // A caller's overrides could copy a stored variant's Secret values to where they are not hidden.
  if (redacted && spec.rendered && !request.variants)
    throw badInput("spec.rendered needs variants, or the editor role");
  await state.store.catchUp();
  const renderer = createRenderer(spec, await givenVariants(fleet, name, spec, request.variants));
  const changed = new Map(request.changedClusters.map((each) => [each.name, documentInputs(each)]));
  const inputsFor = (cluster: ClusterEntry): RenderedCluster => ({
    ...inputsOf(cluster, name),
    ...changed.get(cluster.name),
  });
  const selected = (cluster: ClusterEntry): boolean =>
    matchesSelector(spec.clusterSelector, changed.get(cluster.name)?.labels ?? labelsOf(cluster));
  const record = fleet.workSets.get(name);
  const team = teamFor(state, context.caller, request.spec?.team, record?.goneAt ? "" : (record?.team ?? ""));
  const limits = team && limitsOf(team);
  // The caller's own access goes by the stored labels, whatever it says that they will be.
  const inReach = (cluster: ClusterEntry): boolean =>
    !team || (context.mayAccess(cluster.name) && hasCluster(team, inputsFor(cluster).labels));
  const clusters = (only ? [requireCluster(state, only)] : state.index.sortedClusters()).filter(
    (cluster) => cluster.record && inReach(cluster) && (selected(cluster) || liveUid(state, cluster, name)),
  );
  const { hasSpec } = specComparer(state.store, redacted);
  const renders = new LRUCache<string, { spec: Promise<WorkSpec>; bundle?: Promise<Uint8Array> }>({
    max: keptRenders,
  });

  /** Nothing for a cluster that `changedOnly` leaves out. */
  async function ask(cluster: ClusterEntry): Promise<Answer["result"]> {
    if (!selected(cluster)) return { case: "removed", value: true };
    if (team && isOtherTeamsWork(cluster, { name, team: team.name }, epoch))
      return { case: "failure", value: `a work ${name} outside team ${team.name} is in the way` };
    const adopts = request.adopt || (record && mayAdopt(record, cluster, epoch));
    if (isNameTaken(cluster, name, epoch) && !adopts) return inTheWay(name);
    const inputs = inputsFor(cluster);
    const key = renderer.keyOf(inputs);
    const render = renders.get(key) ?? { spec: renderer.render(inputs) };
    renders.set(key, render);
    // A failed render is reported below, as the cluster's answer.
    const rendered = request.changedOnly ? await render.spec.catch(() => undefined) : undefined;
    if (rendered && (await hasSpec(cluster.works.get(name), rendered))) return undefined;
    render.bundle ??= render.spec.then(packBundle);
    return previewBundle(previews, cluster.name, { name, team: limits }, render.bundle, context);
  }

  const ahead: Promise<Answer>[] = [];
  async function* answers(count: number): AsyncIterable<Answer> {
    for await (const answer of ahead.splice(0, count)) if (answer.result) yield answer;
  }
  for (const cluster of clusters) {
    ahead.push(ask(cluster).then((result) => ({ cluster: cluster.name, result })));
    yield* answers(ahead.length - askedAtOnce + 1);
  }
  yield* answers(ahead.length);
}
