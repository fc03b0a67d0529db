import { ApplyConflictError, type Client, errorsOf } from "../../client/index.js";
import type { Terminal } from "./terminal.js";

type Chapter = (terminal: Terminal, client: Client) => Promise<void>;

const deliver: Chapter = async ({ heading, say, type }) => {
  heading("Deliver manifests to two clusters");
  say("Each cluster's agent has dialled the hub.");
  await type("spokework get clusters");
  say("A folder of plain manifests becomes a work. Its pods are simulated: no container runs.");
  await type("spokework apply -f examples/web --name web --cluster edge-1 --wait");
  await type("spokework apply -f examples/web --name web --cluster edge-2 --wait");
  await type("spokework wait work web --cluster edge-1 --for Ready");
  await type("spokework wait work web --cluster edge-2 --for Ready");
  await type("spokework get works");
  await type("kubectl --context edge-2 -n shop get deployments,services");
};

const drift: Chapter = async ({ heading, say, type }) => {
  heading("A deleted object comes back");
  say("Somebody deletes the Service, and the agent puts it back.");
  await type("kubectl --context edge-1 -n shop delete service web --wait=false");
  await type("kubectl --context edge-1 -n shop wait service/web --for=create --timeout=60s");
  await type("kubectl --context edge-1 -n shop get service web");
};

const conflict: Chapter = async ({ heading, say, type, until }, client) => {
  heading("Somebody else's change is a conflict, and is not overwritten");
  say("Somebody changes the image by hand.");
  await type("kubectl --context edge-1 -n shop set image deployment/web web=nginx:1.28");
  await until("the conflict", async () => {
    const { work } = await client.api.works.getWork({ cluster: "edge-1", name: "web" });
    return work !== undefined && errorsOf(work).some((error) => error instanceof ApplyConflictError);
  });
  say("The status names the field and its manager.");
  await type("spokework describe work web --cluster edge-1");
  say("In a pipeline, a conflict is exit status 3.");
  await type("spokework apply -f examples/web --name web --cluster edge-1 --wait", 3);
  say("Taking the field back is a decision of its own.");
  await type("spokework sync work web --cluster edge-1 --force-conflicts --wait");
  await type("kubectl --context edge-1 -n shop get deployment web -o wide");
};

const applyOnce: Chapter = async ({ heading, say, type }) => {
  heading("An apply-once Job runs once");
  say("This migration carries the annotation spokework.dev/update-strategy: ApplyOnce.");
  await type("spokework apply -f examples/demo/migrate.yaml --name migrate --cluster edge-1 --wait");
  await type("spokework wait work migrate --cluster edge-1 --for Ready");
  say("It is deleted, as its TTL would do. Not even a sync brings it back.");
  await type("kubectl --context edge-1 delete job migrate");
  await type("spokework sync work migrate --cluster edge-1 --wait");
  await type("kubectl --context edge-1 get job migrate", 1);
  await type("spokework describe work migrate --cluster edge-1");
};

const heldDelete: Chapter = async ({ heading, say, type }) => {
  heading("A pause holds a delete");
  say("The work is paused on edge-2, and then deleted. Its objects stay.");
  await type("spokework pause work web --cluster edge-2 --reason sale-weekend --wait");
  await type("spokework delete work web --cluster edge-2");
  await type("spokework get works --cluster edge-2");
  await type("kubectl --context edge-2 -n shop get deployment web");
  say("When the pause ends, the delete goes ahead.");
  await type("spokework resume work web --cluster edge-2");
  await type("spokework wait work web --cluster edge-2 --for Deleted");
  await type("kubectl --context edge-2 get namespace shop", 1);
};

const rollout: Chapter = async ({ heading, say, type, until }, client) => {
  heading("Roll one work out to a fleet, in stages");
  say("A WorkSet picks clusters by label. Its first stage is the canary, edge-1.");
  await type("spokework apply -f examples/demo/clusters.yaml");
  await type("spokework apply -f examples/demo/banner.yaml");
  await until(
    "the canary",
    async () => (await client.workSets.get("banner")).status?.phase === "AwaitingPromotion",
  );
  await type("spokework rollout status banner");
  say("edge-2 gets nothing until somebody promotes the rollout.");
  await type("kubectl --context edge-2 get configmap banner", 1);
  await type("spokework promote banner");
  await type("spokework rollout status banner --watch --timeout 60s");
  await type("kubectl --context edge-2 get configmap banner -o custom-columns=TEXT:.data.text");
};

const chart: Chapter = async ({ heading, say, type, until }, client) => {
  heading("Roll a Helm chart out, and survive a bad release");
  say("The chart is rendered for each cluster, with that cluster's values. Its migration hook runs first.");
  await type("spokework apply -f examples/chart/checkout.yaml");
  await type("spokework rollout status checkout --watch --timeout 2m");
  await type("kubectl --context edge-2 -n checkout get jobs,deployments");
  say("The next release crashes on the canary. The rollout halts, and the hub rolls it back by itself.");
  await type("spokework apply -f examples/chart/checkout-crashing.yaml");
  await type("spokework rollout status checkout --watch --timeout 2m", 1);
  await until(
    "the rollback",
    async () => (await client.workSets.get("checkout")).status?.phase === "Complete",
  );
  await type("spokework history workset checkout");
  say("The canary has its old image again, and edge-2 never got the bad one.");
  await type("kubectl --context edge-1 -n checkout get replicasets -o wide");
  await type("kubectl --context edge-2 -n checkout get replicasets -o wide");
  say("The whole fleet on one screen.");
  await type("spokework status");
};

export const chapters: Chapter[] = [deliver, drift, conflict, applyOnce, heldDelete, rollout, chart];
