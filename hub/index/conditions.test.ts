import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { ClusterRecordSchema, PresenceRecordSchema } from "../../proto/gen/spokework/v1/store_pb.js";
import { condition } from "../../shared/work/condition.js";
import { shownConditions } from "./conditions.js";
import { entry, epoch, healthy, stamp } from "./work.fixture.js";
import { isListed } from "./work-state.js";

const pausedSays = { conditions: healthy.with(3, condition("Paused", "True", "Paused")) };
const clusterPausedSays = { conditions: healthy.with(3, condition("Paused", "True", "ClusterPaused")) };
const pausedCluster = create(ClusterRecordSchema, { policy: { pause: {}, pauseStamp: stamp(7) } });
const presence = (init: object) => ({ presence: create(PresenceRecordSchema, init) });
const paused = { paused: true, pauseStamp: stamp(7) };
const restored = presence({ fromBackup: true });
const blocked = { conditions: healthy.with(0, condition("Applied", "False", "DeleteBlocked")) };

test.each([
  ["a current report", entry({}, {}), "Applied Ready NotPaused"],
  ["no report", entry({}, null), "Pending Pending NotPaused"],
  ["an older report", entry({ specStamp: stamp(6) }, {}), "Pending Pending NotPaused"],
  ["a newer report", entry({ specStamp: stamp(4) }, {}), "HubBehind HubBehind NotPaused"],
  [
    "a write after a restore",
    entry({ specStamp: stamp(1) }, { specStamp: stamp(9, 9n) }),
    "Pending Pending NotPaused",
  ],
  ["no record", entry(null, {}), "Unclaimed Ready NotPaused"],
  [
    "a silent agent",
    entry({}, {}, presence({ outOfTouch: true })),
    "ClusterOutOfTouch ClusterOutOfTouch NotPaused",
  ],
  [
    "a silent API server",
    entry({}, {}, presence({ facts: { kubernetesError: "down" } })),
    "ClusterOutOfTouch ClusterOutOfTouch NotPaused",
  ],
  [
    "a tombstone on its way",
    entry({ deleting: true, specStamp: stamp(6) }, {}),
    "Deleting Pending NotPaused",
  ],
  ["a blocked deletion", entry({ deleting: true }, blocked), "DeleteBlocked Ready NotPaused"],
  [
    "a pause on its way",
    entry({ paused: true, pauseStamp: stamp(7) }, pausedSays),
    "Applied Ready PauseRequested",
  ],
  [
    "an acknowledged pause",
    entry({ paused: true, pauseStamp: stamp(7) }, { ...pausedSays, pauseStamp: stamp(7) }),
    "Applied Ready Paused",
  ],
  [
    "a resume on its way",
    entry({ pauseStamp: stamp(8) }, { ...pausedSays, pauseStamp: stamp(7) }),
    "Applied Ready ResumeRequested",
  ],
  [
    "a pause that the hub has lost",
    entry({}, { ...pausedSays, pauseStamp: stamp(7) }),
    "Applied Ready Paused",
  ],
  [
    "a resume that the hub has lost",
    entry({ paused: true, pauseStamp: stamp(7) }, { pauseStamp: stamp(8) }),
    "Applied Ready NotPaused",
  ],
  [
    "a cluster's pause on its way",
    entry({}, pausedSays, { record: pausedCluster }),
    "Applied Ready PauseRequested",
  ],
  [
    "a cluster's acknowledged pause",
    entry({}, pausedSays, {
      record: pausedCluster,
      ...presence({ held: { acknowledgedPauseStamp: stamp(7) } }),
    }),
    "Applied Ready Paused",
  ],
  [
    "an acknowledged pause on a cluster that is out of touch",
    entry(paused, { ...pausedSays, pauseStamp: stamp(7) }, presence({ outOfTouch: true })),
    "ClusterOutOfTouch ClusterOutOfTouch Paused",
  ],
  [
    "a pause whose end the hub may have lost, on a paused cluster",
    entry(
      paused,
      { ...clusterPausedSays, pauseStamp: stamp(8) },
      {
        record: pausedCluster,
        ...presence({ held: { acknowledgedPauseStamp: stamp(7) } }),
      },
    ),
    "Applied Ready HubBehind",
  ],
  [
    "the same, while the cluster's resume is on its way",
    entry(paused, { ...clusterPausedSays, pauseStamp: stamp(8) }),
    "Applied Ready HubBehind",
  ],
  [
    "an acknowledged pause in a backup",
    entry(paused, { ...pausedSays, pauseStamp: stamp(7) }, restored),
    "ClusterOutOfTouch ClusterOutOfTouch ClusterOutOfTouch",
  ],
  [
    "a pause that only the agent held in a backup",
    entry({}, { ...pausedSays, pauseStamp: stamp(7) }, restored),
    "ClusterOutOfTouch ClusterOutOfTouch ClusterOutOfTouch",
  ],
  [
    "a work's pause on its way to a paused cluster",
    entry({ paused: true, pauseStamp: stamp(8) }, pausedSays, {
      record: pausedCluster,
      ...presence({ held: { acknowledgedPauseStamp: stamp(7) } }),
    }),
    "Applied Ready PauseRequested",
  ],
])("with %s, the reasons of Applied, Ready and Paused", (_case, work, reasons) => {
  const [applied, , ready, paused] = shownConditions(work, epoch);
  expect([applied, ready, paused].map((each) => each?.reason).join(" ")).toBe(reasons);
});

test.each([
  ["a finished deletion", entry({ deleting: true }, { gone: true }), false],
  ["a work made again after one", entry({ specStamp: stamp(6) }, { gone: true }), true],
  [
    "its second deletion, not yet carried out",
    entry({ deleting: true, specStamp: stamp(7) }, { gone: true }),
    true,
  ],
  ["a work of a removed cluster", entry({}, {}, { record: undefined }), false],
])("%s is listed or not", (_case, work, listed) => {
  expect(isListed(work, epoch)).toBe(listed);
});
