import {
  type GetRotationResponse,
  type HubReplica,
  RotationStage,
} from "../../proto/gen/spokework/v1/rotation_pb.js";

/** One thing that a rotation changes, and how far it has come. */
export interface Step {
  what: "replicas" | "store" | "NATS" | "agents" | "operators";
  /** `later` does not hold up `rotation finish`: it can still be done afterwards. */
  state: "done" | "waiting" | "later";
  text: string;
}

/** Without these the hub would lose data or its store, so `--force` does not skip them. */
const essential: Step["what"][] = ["replicas", "store", "NATS"];

const namesShown = 10;

function listed(names: readonly string[]): string {
  const rest = names.length > namesShown ? ", and more: see -o json" : "";
  return names.toSorted().slice(0, namesShown).join(", ") + rest;
}

/** Rises with the start of a rotation, and again with its finish. */
const progressOf = ({ rotation, rotating }: HubReplica): number => 2 * rotation - Number(rotating);

/** The replica with the newest keys. */
function foremostReplica({ replica, replicas }: GetRotationResponse): HubReplica | undefined {
  return [...(replica ? [replica] : []), ...replicas].sort((a, b) => progressOf(b) - progressOf(a))[0];
}

function replicasStep(replicas: readonly HubReplica[], foremost: HubReplica): Step {
  const what = "replicas";
  const behind = replicas.filter((each) => progressOf(each) < progressOf(foremost));
  const others = replicas.filter(
    (each) => each.rotation === foremost.rotation && each.secretFingerprint !== foremost.secretFingerprint,
  );
  if (others.length > 0) {
    const text = `${foremost.name} has other new keys than ${listed(others.map(({ name }) => name))}: put one copy of the folder in the Secret, and restart the hubs`;
    return { what, state: "waiting", text };
  }
  if (behind.length === 0) return { what, state: "done", text: "all have the newest keys" };
  const names = behind.map(({ name }) => name || "a hub of 0.1.0, which must be upgraded");
  return { what, state: "waiting", text: `the newest keys have yet to reach ${listed(names)}` };
}

function storeStep({ stage, previousRecords, previousBlobs }: GetRotationResponse): Step {
  const what = "store";
  if (stage === RotationStage.UNSPECIFIED)
    return { what, state: "waiting", text: "it switches once every replica has the new keys" };
  return stage >= RotationStage.RESEALED && previousRecords + previousBlobs === 0
    ? { what, state: "done", text: "everything is under the new secret" }
    : { what, state: "waiting", text: `${previousRecords} records and ${previousBlobs} blobs to reseal` };
}

function natsStep({ natsError }: GetRotationResponse): Step {
  return natsError
    ? { what: "NATS", state: "waiting", text: `reload each server with the new nats.crt: ${natsError}` }
    : { what: "NATS", state: "done", text: "it is trusted without the previous CA" };
}

function credentialSteps(
  { credentials, oldAgents, clustersWithoutAgent }: GetRotationResponse,
  rotating: boolean,
): Step[] {
  const names = (isAgent: boolean, keyKnown: boolean): string[] =>
    credentials
      .filter((each) => (each.claims?.role === "agent") === isAgent && each.keyKnown === keyKnown)
      .map(({ claims }) => (isAgent ? `${claims?.name}` : `${claims?.name} (${claims?.id})`));
  const pending = rotating ? "waiting" : "later";
  const renew = "to run `spokework credential renew`";
  const groups: [Step["what"], Step["state"], string, string[]][] = [
    ["agents", "later", "to renew by themselves when they next connect", names(true, true)],
    [
      "agents",
      pending,
      rotating ? "to connect now, or else join again" : "to join again",
      names(true, false),
    ],
    ["agents", "later", "to be upgraded, as 0.1.0 keeps trusting an earlier CA", [...oldAgents]],
    [
      "agents",
      "later",
      "not known to have joined; any that has must connect before the finish",
      rotating ? [...clustersWithoutAgent] : [],
    ],
    ["operators", pending, renew, names(false, true)],
    [
      "operators",
      pending,
      rotating ? `${renew} now, or else be replaced` : "to be replaced",
      names(false, false),
    ],
  ];
  return (["agents", "operators"] as const).flatMap((what) => {
    const steps = groups
      .filter(([whose, , , all]) => whose === what && all.length > 0)
      .map(([, state, todo, all]): Step => ({ what, state, text: `${all.length} ${todo}: ${listed(all)}` }));
    return steps.length > 0 ? steps : [{ what, state: "done", text: "all use the new CA" }];
  });
}

/** Empty for a hub that has never rotated its keys. */
export function rotationSteps(status: GetRotationResponse): Step[] {
  const foremost = foremostReplica(status);
  if (!foremost?.rotation) return [];
  const replicas = replicasStep(status.replicas, foremost);
  // A replica without the new keys can say nothing of the rest.
  if (status.replica?.rotation !== foremost.rotation) return [replicas];
  const underWay = foremost.rotating ? [storeStep(status), natsStep(status)] : [];
  return [replicas, ...underWay, ...credentialSteps(status, foremost.rotating)];
}

/** The steps that keep a rotation from being finished. */
export function blockers(steps: readonly Step[], force = false): Step[] {
  return steps.filter(({ what, state }) => state === "waiting" && (!force || essential.includes(what)));
}

export function headline(status: GetRotationResponse): string {
  const { rotation = 0, rotating = false } = foremostReplica(status) ?? {};
  if (rotation === 0) return "No hub has been given new keys. `spokework rotation start` makes them.";
  const waits = blockers(rotationSteps(status)).length > 0;
  if (waits) return `Rotation ${rotation} is under way, and the previous keys still work.`;
  return rotating
    ? `Rotation ${rotation} is ready for \`spokework rotation finish\`. Until then the previous keys still work.`
    : `Rotation ${rotation} is finished.`;
}
