import { Gauge, type Registry } from "prom-client";
import { findCondition } from "../../shared/work/condition.js";
import type { Sessions } from "../delivery/sessions.js";
import type { Fleet } from "../fleet/controller/controller.js";
import { summaryCountsOf } from "../index/status-summary.js";
import { isOutOfTouch } from "../index/work-state.js";
import { addGauge, metric } from "../model/metrics.js";

const conditionGauges = [
  ["works", "applied", "Applied"],
  ["works_by_ready", "ready", "Ready"],
] as const;

/** Every replica counts the whole store, so take the maximum over replicas; sessions are its own. */
export function addStateMetrics(registry: Registry, fleet: Fleet, sessions: Sessions): void {
  const { store, index } = fleet.state;
  new Gauge({
    ...metric(registry, "clusters", "Registered clusters.", "state"),
    collect() {
      for (const state of ["in_touch", "out_of_touch", "never_joined"]) this.set({ state }, 0);
      for (const cluster of index.clusters.values()) {
        const state = !cluster.presence
          ? "never_joined"
          : isOutOfTouch(cluster)
            ? "out_of_touch"
            : "in_touch";
        if (cluster.record) this.inc({ state });
      }
    },
  });
  for (const [name, label, type] of conditionGauges) {
    new Gauge({
      ...metric(registry, name, `Works, by their ${type} condition.`, label),
      collect() {
        const counts = new Map<string, number>();
        for (const cluster of index.clusters.values()) {
          for (const [{ conditions }, count] of summaryCountsOf(cluster, store.epoch)) {
            const status = findCondition(conditions, type)?.status ?? "Unknown";
            counts.set(status, (counts.get(status) ?? 0) + count);
          }
        }
        // Only these three, because the status is an agent's text and must not add series.
        for (const status of ["True", "False", "Unknown"])
          this.set({ [label]: status }, counts.get(status) ?? 0);
      },
    });
  }
  new Gauge({
    ...metric(
      registry,
      "workset_phase",
      "1 for the phase that each WorkSet's rollout is in.",
      "workset",
      "phase",
    ),
    collect() {
      this.reset();
      for (const workset of fleet.workSets.keys()) {
        const phase = fleet.view(workset, true)?.status?.phase;
        if (phase) this.set({ workset, phase }, 1);
      }
    },
  });
  const forgedHelp = "Messages in the store that no hub wrote. Each has erased the record of its key.";
  addGauge(registry, "forged_records", forgedHelp, store.records.forged);
  addGauge(registry, "sessions", "Agents attached to this replica.", sessions.count);
}
