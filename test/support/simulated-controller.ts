import { create } from "@bufbuild/protobuf";
import type { DeliveredWork, LocalCluster, Reporter } from "../../agent/link/local-cluster.js";
import { ClusterPolicySchema, type TeamLimits, type WorkHead } from "../../proto/gen/spokework/v1/head_pb.js";
import { HeldWorkSchema, WorkReportSchema } from "../../proto/gen/spokework/v1/report_pb.js";
import {
  PreviewSchema,
  type ResourceMeta,
  ResourceMetaSchema,
  type WorkStatus,
  WorkStatusSchema,
} from "../../proto/gen/spokework/v1/status_pb.js";
import { decodeJson, textAt } from "../../shared/base/json.js";
import { unpackBundle } from "../../shared/work/bundle.js";
import { condition } from "../../shared/work/condition.js";
import { supersedes } from "../../shared/work/stamp.js";

export interface SimulatedWork {
  head: WorkHead;
  objects: ResourceMeta[];
  gone: boolean;
}

/** A cluster in memory, where every object is applied and ready as soon as it arrives. */
export interface SimulatedController extends LocalCluster {
  works: Map<string, SimulatedWork>;
  /** As they were delivered. */
  teams: TeamLimits[];
  /** Changes a healthy status before it is reported. */
  adjust?: (status: WorkStatus, work: SimulatedWork) => void;
  /** Sees each delivery before it is taken in. */
  observe?: (delivered: DeliveredWork) => void;
  reporter?: Reporter;
  /** An encoded Capabilities, which goes with the next heartbeat. */
  capabilities?: Uint8Array;
  report(name: string): void;
}

function objectsOf(bundle: Uint8Array): ResourceMeta[] {
  return (unpackBundle(bundle).workload?.manifests ?? []).map((bytes, ordinal) => {
    const manifest = decodeJson(bytes);
    const [version = "", group = ""] = textAt(manifest, "apiVersion").split("/").reverse();
    const kind = textAt(manifest, "kind");
    const [name, namespace] = ["name", "namespace"].map((field) => textAt(manifest, "metadata", field));
    const resource = `${kind.toLowerCase()}s`;
    return create(ResourceMetaSchema, { ordinal, group, version, kind, resource, namespace, name });
  });
}

export function simulatedController(): SimulatedController {
  const works = new Map<string, SimulatedWork>();
  let policy = create(ClusterPolicySchema);

  function report(name: string): void {
    const work = works.get(name)!;
    const { head, objects } = work;
    const paused = Boolean(head.pause ?? policy.pause);
    work.gone ||= head.tombstone !== undefined && !paused;
    const conditions = () => [
      ...["Applied", "Available", "Ready"].map((type) => condition(type, "True", type)),
      paused ? condition("Paused", "True", "Paused") : condition("Paused", "False", "NotPaused"),
    ];
    const manifests = objects.map((resourceMeta) => ({
      resourceMeta,
      conditions: conditions(),
      uid: `${head.uid.slice(0, 24)}${String(resourceMeta.ordinal).padStart(12, "0")}`,
    }));
    const status = create(WorkStatusSchema, {
      observedGeneration: head.generation,
      conditions: conditions(),
      resourceStatus: { manifests },
      settled: true,
      observedSyncId: head.sync?.id,
    });
    controller.adjust?.(status, work);
    const memory = {
      objects: manifests.map(({ resourceMeta, uid }) => ({ resourceMeta, uid, owned: true })),
    };
    const { uid, specStamp, pauseStamp, workSet, team } = head;
    const outcome = work.gone ? { gone: true } : { status, memory };
    controller.reporter?.report(
      create(WorkReportSchema, { name, uid, specStamp, pauseStamp, workSet, team, ...outcome }),
    );
  }

  const controller: SimulatedController = {
    works,
    teams: [],
    report,
    heldWorks: () =>
      Array.from(works.values(), ({ head: { name, specStamp, pauseStamp, sync, digest, workSet }, gone }) =>
        create(HeldWorkSchema, {
          name,
          specStamp,
          pauseStamp,
          syncStamp: sync?.stamp,
          digest: gone ? "" : digest,
          gone,
          handMade: !gone && !workSet,
        }),
      ),
    heldCluster: () => ({
      specStamp: policy.specStamp,
      pauseStamp: policy.pauseStamp,
      acknowledgedPauseStamp: policy.pauseStamp,
      paused: policy.pause !== undefined,
      kubernetesVersion: "simulated",
      capabilities: controller.capabilities,
      kubernetesError: "",
    }),

    receiveWork(delivered, epoch) {
      controller.observe?.(delivered);
      const { head, bundle } = delivered;
      const old = works.get(head.name);
      if (!old && !head.specStamp) return;
      const newer = !old || supersedes(head.specStamp, old.head.specStamp, epoch);
      const { pause, pauseStamp } =
        old && !supersedes(head.pauseStamp, old.head.pauseStamp, epoch) ? old.head : head;
      const { sync } = old && !supersedes(head.sync?.stamp, old.head.sync?.stamp, epoch) ? old.head : head;
      works.set(head.name, {
        head: { ...(newer ? head : old.head), pause, pauseStamp, sync },
        objects: newer && bundle ? objectsOf(bundle) : (old?.objects ?? []),
        gone: !newer && old.gone,
      });
      report(head.name);
    },

    receivePolicy(next, epoch) {
      const { pause, pauseStamp } = supersedes(next.pauseStamp, policy.pauseStamp, epoch) ? next : policy;
      policy = {
        ...(supersedes(next.specStamp, policy.specStamp, epoch) ? next : policy),
        pause,
        pauseStamp,
      };
      for (const name of works.keys()) report(name);
      controller.reporter?.heartbeatNow();
    },

    receiveTeam: (team) => void controller.teams.push(team),
    readRelease: async () => [],
    preview: async (_name, bundle) =>
      create(PreviewSchema, {
        changes: objectsOf(bundle).map((resourceMeta) => ({ resourceMeta, action: "create" })),
      }),
  };
  return controller;
}
