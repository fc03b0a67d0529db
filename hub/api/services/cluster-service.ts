import { type Cluster, ClusterService } from "../../../proto/gen/spokework/v1/cluster_pb.js";
import type { LabelSelector } from "../../../proto/gen/spokework/v1/spec_pb.js";
import type { ClusterRecord } from "../../../proto/gen/spokework/v1/store_pb.js";
import { decodeValues, normalizeValues } from "../../../shared/workset/cluster-values.js";
import { admitWrite } from "../../applysets/admit-write.js";
import { clusterStepInput, configureStep, pauseClusterStep } from "../../clusters/labels-and-pause.js";
import { clusterMember } from "../../clusters/member.js";
import { clearRemovedCluster, newCluster, requireCluster } from "../../clusters/register.js";
import { clusterView } from "../../clusters/view.js";
import { lossesToLabels, refuseLosses } from "../../fleet/removal/object-removal.js";
import { reviewLabels } from "../../fleet/removal/work-removal.js";
import { type ClusterEntry, isSelected } from "../../index/entries.js";
import { type CallContext, type Service, service, teamOfCaller } from "../../model/call-context.js";
import { withMembership } from "../../model/membership.js";
import { createBacklog } from "../lists/backlog.js";
import { firstPage, readPageToken } from "../lists/page-tokens.js";
import type { ServiceDeps } from "./deps.js";

export function clusterService({ state, liveness, identity, fleet, applySets }: ServiceDeps): Service {
  const { store, index } = state;
  const view = (cluster: ClusterEntry, { caller }: CallContext): Cluster =>
    clusterView(cluster, liveness, store.epoch, teamOfCaller(caller));

  const matches = (
    cluster: ClusterEntry,
    selector: LabelSelector | undefined,
    context: CallContext,
  ): boolean => isSelected(cluster, selector) && context.mayAccess(cluster.name);

  async function pause(name: string, context: CallContext, reason?: string): Promise<{ cluster: Cluster }> {
    await state.clusters.update(name, () =>
      pauseClusterStep(
        clusterStepInput(state, name, requireCluster(state, name).record, context.caller.name),
        reason,
      ),
    );
    return { cluster: view(requireCluster(state, name), context) };
  }

  return service(ClusterService, {
    async applyCluster(request, context) {
      const { name, labels, spec, allowRemoval, validateOnly } = request;
      const admit = admitWrite(applySets, { kind: "Cluster", cluster: "", name }, request);
      const values = normalizeValues(spec);
      let outcome = "";
      function step(current: ClusterRecord | undefined): ClusterRecord | undefined {
        const admission = admit(clusterMember(current));
        outcome = "unchanged";
        if (admission.skip) return undefined;
        const input = clusterStepInput(state, name, current ?? newCluster(), context.caller.name);
        const next = configureStep(input, labels, { ...values, syncWindows: spec?.syncWindows ?? [] });
        outcome = !current ? "created" : next || admission.takesOver ? "configured" : "unchanged";
        const reviewed = next ? reviewLabels(fleet, name, next, allowRemoval) : input.record;
        // An approval covers what was listed, and what a chart loses to the new values is not known yet.
        const limited = next && request.member ? { ...reviewed, allowsRemoval: false } : reviewed;
        const record = withMembership(limited, admission.membership(0));
        return record === current ? undefined : record;
      }
      await store.catchUp();
      if (!allowRemoval)
        refuseLosses(await lossesToLabels(fleet, { name, labels, values: decodeValues(values) }));
      if (validateOnly) step(state.clusters.get(name));
      else {
        await clearRemovedCluster(state, name);
        await state.clusters.update(name, step);
      }
      const cluster = index.clusters.get(name);
      return { outcome, cluster: cluster?.record ? view(cluster, context) : { name, labels, spec } };
    },

    async getCluster({ name }, context) {
      await store.catchUp();
      return { cluster: view(requireCluster(state, name), context) };
    },

    async listClusters({ selector, pageSize, pageToken: token }, context) {
      const [after = ""] = readPageToken(token);
      await store.catchUp();
      const rest = index
        .sortedClusters()
        .filter((each) => each.name > after && matches(each, selector, context));
      const { page, nextPageToken } = firstPage(rest, pageSize);
      return { clusters: page.map((cluster) => view(cluster, context)), nextPageToken };
    },

    async *watchClusters({ selector, name: only }, context) {
      await store.catchUp();
      const backlog = createBacklog<string>(context.signal);
      const changed = (name: string): void => {
        if (!only || only === name) backlog.add(name, name);
      };
      const stops = [index.onCluster(({ name }) => changed(name)), liveness.onFirstHeard(changed)];
      const shown = new Set<string>();
      try {
        for (const cluster of index.sortedClusters()) {
          if ((only && only !== cluster.name) || !matches(cluster, selector, context)) continue;
          shown.add(cluster.name);
          yield { cluster: view(cluster, context) };
        }
        yield { synced: true };
        for await (const name of backlog.drain()) {
          const cluster = index.clusters.get(name);
          if (cluster && matches(cluster, selector, context)) {
            shown.add(name);
            yield { cluster: view(cluster, context) };
          } else if (shown.delete(name)) yield { removed: true, cluster: { name } };
        }
      } finally {
        for (const stop of stops) stop();
      }
    },

    async deleteCluster({ name }, { caller }) {
      await store.catchUp();
      requireCluster(state, name);
      // Revoke first, or the agent would register the cluster again.
      await identity.revokeAgent(name, caller.name);
      await state.clusters.update(name, () => null);
      await clearRemovedCluster(state, name);
      return {};
    },

    pauseCluster: ({ name, reason }, context) => pause(name, context, reason),
    resumeCluster: ({ name }, context) => pause(name, context),
  });
}
