import { create } from "@bufbuild/protobuf";
import { ClusterPolicySchema, type Stamp, type TeamLimits } from "../../proto/gen/spokework/v1/head_pb.js";
import { type HeldWork, HeldWorkSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import { supersedes } from "../../shared/work/stamp.js";
import type { Context } from "../controller/context.js";
import type { HeldCluster, LocalCluster } from "../link/local-cluster.js";
import { retry } from "../state/retry.js";
import type { Work } from "../state/work.js";
import { receiveWork, takeSpec } from "./receive-work.js";

function heldWork({ name, desired }: Work): HeldWork {
  const { head, newest, newestHead } = desired;
  // A work that has lost its bundle names no spec, and so is sent again.
  const whole = newest || desired.refusedSpec || head.digest === "";
  return create(HeldWorkSchema, {
    name,
    handMade: newestHead.specStamp !== undefined && !newestHead.workSet,
    specStamp: whole ? newestHead.specStamp : undefined,
    pauseStamp: head.pauseStamp,
    syncStamp: desired.newestSyncStamp,
    digest: newest ? head.digest : "",
  });
}

/** A preview goes by the limits that came with it: the agent may hold no work of the team, and so have none. */
function limitedBy(context: Context, team: TeamLimits | undefined): Context {
  return team ? { ...context, ledger: { ...context.ledger, teams: new Map([[team.name, team]]) } } : context;
}

/** Takes what the hub link delivers, and tells it what the agent holds. */
export function createIntake(
  context: Context,
  facts: () => Pick<HeldCluster, "kubernetesVersion" | "kubernetesError" | "stateError" | "capabilities">,
  signal: AbortSignal,
): LocalCluster {
  const { ledger, works, gate } = context;
  let acknowledgedPauseStamp: Stamp | undefined = ledger.policy?.pauseStamp;

  /** A cluster's pause is acknowledged once it is stored and no earlier write is in flight. */
  async function acknowledge(stamp: Stamp | undefined): Promise<void> {
    if (ledger.policy?.pauseStamp !== stamp) return;
    await Promise.all([ledger.saver.flush(), gate.drain()]);
    await gate.settle();
    if (ledger.policy?.pauseStamp === stamp) acknowledgedPauseStamp = stamp;
    context.reporter.heartbeatNow();
  }

  return {
    heldWorks: () => [
      ...[...works.values()].map(heldWork),
      ...[...ledger.gone.values()]
        .filter(({ name }) => !works.has(name))
        .map(({ name, specStamp, pauseStamp, syncStamp }) =>
          create(HeldWorkSchema, { name, specStamp, pauseStamp, syncStamp, gone: true }),
        ),
    ],
    heldCluster: () => ({
      specStamp: ledger.policy?.specStamp,
      pauseStamp: ledger.policy?.pauseStamp,
      acknowledgedPauseStamp,
      paused: ledger.policy?.pause !== undefined,
      ...facts(),
    }),
    receiveWork: (delivered, hubEpoch) => receiveWork(context, delivered, hubEpoch),
    receivePolicy(policy, hubEpoch) {
      const held = ledger.policy ?? create(ClusterPolicySchema);
      const { pause, pauseStamp } = supersedes(policy.pauseStamp, held.pauseStamp, hubEpoch) ? policy : held;
      const { labels, specStamp } = supersedes(policy.specStamp, held.specStamp, hubEpoch) ? policy : held;
      const { syncWindows, windowsStamp } = supersedes(policy.windowsStamp, held.windowsStamp, hubEpoch)
        ? policy
        : held;
      if (pauseStamp === held.pauseStamp && specStamp === held.specStamp) return;
      ledger.policy = { ...held, pause, pauseStamp, syncWindows, windowsStamp, labels, specStamp };
      ledger.saver.touch();
      for (const work of works.values()) {
        work.desired.startOver();
        // A signed selector may match the new labels.
        const refused = work.desired.refusedSpec?.write;
        if (refused) takeSpec(context, work, refused);
        context.enqueue(work.name);
      }
      void retry(() => acknowledge(pauseStamp), { log: context.log, signal, maxBackoffMs: 5000 });
    },
    receiveTeam(team, hubEpoch) {
      if (!supersedes(team.stamp, ledger.teams.get(team.name)?.stamp, hubEpoch)) return;
      ledger.teams.set(team.name, team);
      ledger.saver.touch();
      for (const work of works.values()) {
        if (work.desired.head.team !== team.name) continue;
        work.desired.startOver();
        context.enqueue(work.name);
      }
      void retry(ledger.saver.flush, { log: context.log, signal, maxBackoffMs: 5000 });
    },
    async preview(name, bundle, redacted, team) {
      const { preview } = await import("../preview/preview.js");
      return preview(limitedBy(context, team), name, bundle, redacted, team?.name);
    },
    readRelease: async (request, team) =>
      (await import("../preview/read-release.js")).readRelease(context, request, team),
  };
}
