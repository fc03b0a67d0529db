import type { MessageInitShape } from "@bufbuild/protobuf";
import type {
  PreviewClusterRequest,
  PreviewClusterResponseSchema,
} from "../../../proto/gen/spokework/v1/fleet_pb.js";
import { packBundle } from "../../../shared/work/bundle.js";
import { matchesSelector } from "../../../shared/work/selector.js";
import type { Previews } from "../../delivery/previews.js";
import { inputsOf } from "../../index/entries.js";
import { isNameTaken } from "../../index/work-state.js";
import type { CallContext } from "../../model/call-context.js";
import { hasCluster, limitsOf } from "../../teams/record.js";
import type { Fleet } from "../controller/controller.js";
import { entryOf, newestOf } from "../generations/history.js";
import { liveUid } from "../removal/work-removal.js";
import { documentInputs, inTheWay, previewBundle } from "./preview.js";

/** What a Cluster document would do to the works of WorkSets, at their newest generations. */
export async function* previewCluster(
  { state, workSets, renderCache }: Fleet,
  previews: Previews,
  request: PreviewClusterRequest,
  context: CallContext,
): AsyncIterable<MessageInitShape<typeof PreviewClusterResponseSchema>> {
  await state.store.catchUp();
  const document = documentInputs(request);
  const cluster = state.index.clusters.get(request.name);
  // A cluster that the document would register has no agent to ask.
  if (!cluster?.record) return;
  const records = workSets
    .values()
    .filter(({ name, tombstone }) => !tombstone && !request.except.includes(name));
  for (const record of records.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const { name } = record;
    const newest = newestOf(record);
    const before = inputsOf(cluster, name);
    const after = { ...before, ...document };
    const [matched, matches] = [before, after].map(({ labels }) =>
      matchesSelector(newest.clusterSelector, labels),
    );
    if (!matches) {
      if (matched && liveUid(state, cluster, name))
        yield { workSet: name, answer: { cluster: cluster.name, result: { case: "removed", value: true } } };
      continue;
    }
    const team = state.teams.get(record.team);
    const [hadCluster, keepsCluster] = [before, after].map(
      ({ labels }) => !record.team || hasCluster(team, labels),
    );
    if (!keepsCluster) continue;
    const { renderer } = await renderCache.load(entryOf(newest));
    if (matched && hadCluster && renderer.keyOf(before) === renderer.keyOf(after)) continue;
    const question = { name, team: team && limitsOf(team) };
    const result = isNameTaken(cluster, name, state.store.epoch)
      ? inTheWay(name)
      : await previewBundle(
          previews,
          cluster.name,
          question,
          renderer.render(after).then(packBundle),
          context,
        );
    yield { workSet: name, answer: { cluster: cluster.name, result } };
  }
}
