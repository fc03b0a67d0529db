import { Counter, Gauge, Registry } from "prom-client";

const outcomes = ["applied", "unchanged", "held", "older", "failed"] as const;
export type Outcome = (typeof outcomes)[number];

export interface FollowerMetrics {
  count(outcome: Outcome): void;
  text(): Promise<string>;
}

export function createFollowerMetrics(applySet: string): FollowerMetrics {
  const registry = new Registry();
  registry.setDefaultLabels({ applyset: applySet });
  const registers = [registry];
  const runs = new Counter({
    name: "spokework_follower_runs_total",
    help: "Polls, by outcome.",
    labelNames: ["outcome"],
    registers,
  });
  const upToDate = new Gauge({
    name: "spokework_follower_up_to_date",
    help: "1 if the last poll left the hub at the branch's newest commit, with nothing held.",
    registers,
  });
  for (const outcome of outcomes) runs.inc({ outcome }, 0);
  return {
    count(outcome) {
      runs.inc({ outcome });
      upToDate.set(Number(outcome === "applied" || outcome === "unchanged"));
    },
    text: () => registry.metrics(),
  };
}
