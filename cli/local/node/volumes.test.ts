import { expect, test } from "vitest";
import { driver, planVolumes } from "./volumes.js";

const named = (name: string, more = {}) => ({ name, uid: name, resourceVersion: "1", ...more });
const modes = { accessModes: ["ReadWriteOnce"] };
const claim = (spec: object, annotations = {}) => ({
  metadata: named("c", { namespace: "n", annotations }),
  spec: { ...modes, resources: { requests: { storage: "1Gi" } }, ...spec },
  status: { phase: "Pending" },
});
const volume = (spec: object, phase = "Available") => ({
  metadata: named("v"),
  spec: { ...modes, capacity: { storage: "1Gi" }, ...spec },
  status: { phase },
});
const classes = [
  { metadata: named("now"), provisioner: "a" },
  { metadata: named("late"), provisioner: "a", volumeBindingMode: "WaitForFirstConsumer" },
  { metadata: named("local"), provisioner: "kubernetes.io/no-provisioner" },
];
const provisions = ["POST persistentvolumes"];
const ofEarlierClaim = { claimRef: { namespace: "n", name: "c", uid: "earlier" } };
const deletable = { ...ofEarlierClaim, persistentVolumeReclaimPolicy: "Delete" };

test.each([
  ["a class with a provisioner", claim({ storageClassName: "now" }), [], provisions],
  ["no class at all", claim({}), [], provisions],
  ["the empty class", claim({ storageClassName: "" }), [], []],
  ["an unknown class", claim({ storageClassName: "other" }), [], []],
  ["a class without a provisioner", claim({ storageClassName: "local" }), [], []],
  ["no consumer yet", claim({ storageClassName: "late" }), [], []],
  [
    "a consumer",
    claim({ storageClassName: "late" }, { "volume.kubernetes.io/selected-node": "a" }),
    [],
    provisions,
  ],
  ["a free volume", claim({ storageClassName: "" }), [volume({})], ["PATCH persistentvolumes/v"]],
  ["another volume's name", claim({ volumeName: "w" }), [volume({})], []],
  ["other modes", claim({ storageClassName: "", accessModes: ["ReadWriteMany"] }), [volume({})], []],
  ["the name of a claim that was deleted", claim({ volumeName: "v" }), [volume(deletable, "Released")], []],
  [
    "a released volume of the node's own",
    claim({ storageClassName: "" }),
    [volume({ ...deletable, csi: { driver } }, "Released")],
    ["DELETE persistentvolumes/v"],
  ],
])("a claim with %s", (_name, given, volumes, expected) => {
  const writes = planVolumes([given], volumes, classes);
  expect(writes.map(({ method, path }) => `${method} ${path.replace("/api/v1/", "")}`)).toEqual(expected);
});
