import type { Cluster } from "../../proto/gen/spokework/v1/cluster_pb.js";
import type { Pause } from "../../proto/gen/spokework/v1/head_pb.js";
import { optionAnnotations } from "../../shared/work/annotations.js";
import type { Commands } from "../output/command-lines.js";
import { isoTime } from "../output/time.js";
import { type AdviceContext, applyAgain, kubectlRemedy } from "./advice.js";
import type { Remedy } from "./finding.js";

export function pauseText(pause: Pause | undefined): string | undefined {
  return pause && `by ${pause.by} at ${isoTime(pause.at)}${pause.reason ? `: ${pause.reason}` : ""}`;
}

const waiting = "every change that waits, deletes included";

export function resumeCluster({ name }: Cluster, commands: Commands): Remedy {
  return [`Resume the cluster, which carries out ${waiting}`, commands.spokework("resume", "cluster", name)];
}

/** The ways to end the pauses of the work and of its cluster. */
function resumeRemedies({ work, commands }: AdviceContext, cluster: Cluster): Remedy[] {
  const ofWork: Remedy = [`Resume the work, which carries out ${waiting}`, commands.onWork("resume", work)];
  const ofCluster: Remedy = resumeCluster(cluster, commands);
  const clusterPaused = Boolean(cluster.pause || cluster.status?.paused);
  // With neither on record, the agent holds a pause that a restored hub has lost.
  return [...(work.pause || !clusterPaused ? [ofWork] : []), ...(clusterPaused ? [ofCluster] : [])];
}

/**
 * The remedies for a reason to wait, such as Paused. An unknown reason has none, and only its message is
 * shown.
 */
export function waitRemedies(reason: string, context: AdviceContext, cluster: Cluster): Remedy[] {
  const { work, commands } = context;
  const { actuationMode, overrideManagers, ignoreFields } = optionAnnotations;
  const follow = commands.onWork("wait", work, "--for", work.tombstone ? "Deleted" : "Applied");
  switch (reason) {
    case "Paused":
      return resumeRemedies(context, cluster);
    case "ObjectPaused":
      return kubectlRemedy(
        context,
        "Remove the annotation, after which the agent undoes changes made by hand, or deletes an object that the work has dropped",
        "annotate",
        `${actuationMode}-`,
      );
    case "ManifestPaused":
      return [
        applyAgain(
          context,
          `Apply a generation that lists the object without ${actuationMode}, or with the value Reconciling`,
        ),
      ];
    case "BlockedBySyncWindow": {
      const opens = work.status?.blockedUntil;
      const manual: Remedy[] = [
        [`Where the window has manualSync, carry out now ${waiting}`, commands.onWork("sync", work)],
      ];
      return [
        [
          opens
            ? `It goes on by itself at ${isoTime(opens)}`
            : "No opening is in sight: change the work's or the cluster's syncWindows",
        ],
        ...(work.tombstone ? [] : manual),
      ];
    }
    case "WaitingForDependency":
      return [
        [
          "See why the works that it depends on are not Ready",
          commands.spokework("get", "works", "--cluster", work.cluster),
        ],
      ];
    case "WaitingForHook":
      return [
        ["Wait for the hook", commands.onWork("wait", work, "--for", "Ready")],
        ["Or go on without the remaining hooks", commands.onWork("sync", work, "--skip-hooks")],
      ];
    case "WaitingForWave":
      return [["It goes on by itself once the earlier wave is Ready. To follow it", follow]];
    case "WaitingForDefinition":
      return [["It goes on by itself once that definition is in place. To follow it", follow]];
    case "WaitingForApply":
      return [["It is pruned once the other objects have applied. To follow it", follow]];
    case "WaitingForWorkSet":
      return [
        [
          "It is handed over once that WorkSet's rollout gets here, and pruned if that WorkSet no longer comes",
        ],
      ];
    case "WaitingForApproval":
      return [
        [
          "It is handed over or pruned once nothing is held. To find the hold",
          commands.spokework("get", "applysets"),
        ],
      ];
    case "WaitingForReady":
      return [
        [
          "It is pruned once the pods that may use it have been replaced. To follow that",
          commands.onWork("wait", work, "--for", "Ready"),
        ],
        ...kubectlRemedy(
          context,
          "Or delete it now with any data in it, after which those pods cannot restart",
          "delete",
        ),
      ];
    case "WaitingForSharedResource":
      return [["Drop the shared object from one of the two works, or unset spec.failOnSharedResource"]];
    case "WaitingForOtherWork":
      return [["It is handed over once that work applies it, and pruned once that work drops it"]];
    case "Terminating":
      return kubectlRemedy(
        context,
        "It goes on by itself once the object is gone. See its finalizers",
        "get",
        "--output=jsonpath={.metadata.finalizers}",
      );
    case "AppliedOnce":
      return [
        [
          "Nothing is wrong. To run it again, with every other object of the work that ran once and is gone",
          commands.onWork("sync", work, "--rerun"),
        ],
      ];
    case "Contested":
      return [
        [
          `Stop the other manager, or leave the field to it with ${ignoreFields} in place of force or ${overrideManagers}`,
        ],
        [
          "If it is deleted again and again, stop what deletes it, or make it apply-once if it is meant to go",
        ],
        ...kubectlRemedy(
          context,
          "See who holds which field",
          "get",
          "--show-managed-fields",
          "--output=yaml",
        ),
      ];
    case "HubBehind":
      return [applyAgain(context, "The agent keeps its newer copy until an apply replaces it")];
    case "Unclaimed":
      return [
        applyAgain(context, "Claim it by applying it again"),
        ["Or forget it and keep its objects", commands.onWork("delete", work, "--orphan")],
        ["Or delete it with its objects", commands.onWork("delete", work)],
      ];
    case "ClusterOutOfTouch":
      return [
        [
          "All that is shown here is only the last that was heard. Find the broken link",
          commands.spokework("doctor"),
        ],
        ["See the cluster's agent", commands.spokework("describe", "cluster", cluster.name)],
      ];
    case "Pending":
      if (!cluster.status?.lastSeen) {
        return [
          ["Get the command that installs an agent", commands.spokework("token", "create", cluster.name)],
        ];
      }
      return [["The agent has yet to report on this generation. To follow it", follow]];
    case "StateLost":
      return [applyAgain(context, "The hub sends its copy by itself. If it has none, apply again")];
    case "Deleting":
    case "WaitingForDelete":
    case "Progressing":
    case "Starting":
      return [["It goes on by itself. To follow it", follow]];
    default:
      return [];
  }
}
