import type { InventoryEntry } from "../../../proto/gen/spokework/v1/agent_state_pb.js";
import { textAt } from "../../../shared/base/json.js";
import { resourceError } from "../../../shared/work/resource-error.js";
import { ownCondition } from "../../health/ready-condition.js";
import { isNamespace } from "../../kube/address.js";
import { fieldsDigest, type LiveObject, wholeObject } from "../../live/live-object.js";
import type { Item } from "../../model/item.js";
import { isTeamRefusal } from "../../model/team-refusal.js";
import type { LeftBehindReason } from "../../state/inventory.js";
import { firstMatch, type Next, type PlanInput, type Rule, step, waitingBriefly } from "../decision.js";
import { isOrphaned, wasOrphaned } from "../ownership/orphaning.js";
import { isOwned, isShared } from "../ownership/owner.js";
import { hasChangedUid, uidChangedCause } from "../ownership/uid-changed.js";
import { holdOfObject } from "../pause-and-windows.js";
import { tryRead, tryWrite } from "../retry.js";
import { agentObjectRule } from "./agent-objects.js";

/** An object that exists and is in the inventory, and that the work no longer wants. */
interface Dropped {
  item: Item;
  entry: InventoryEntry;
  live: LiveObject;
  input: PlanInput;
}

/** Two works that gave the object up at the same moment would each leave it to the other. */
function sharerIsRemoving({ item, input }: Dropped): Next | undefined {
  return item.sharers.some(({ removing }) => removing)
    ? { ...waitingBriefly, until: input.now + 100 }
    : undefined;
}

/** It is not even left to a sharer that drops it too, which may have been cleared to prune before the successor came. */
function awaitsSuccessor({ item, live, input }: Dropped): Next | undefined {
  const successor = input.successors?.get(item.key);
  if (!successor || !isOwned(item, live) || live.terminating) return undefined;
  if (item.sharers.some(({ wanted }) => wanted?.()) || isOrphaned(item, live, input)) return undefined;
  if (successor.refused) {
    const message = `it stays for the work ${successor.name}, which lists it in a generation that the agent has refused`;
    return { is: "waiting", reason: "WaitingForOtherWork", message };
  }
  if (successor.heldBy) {
    const message = `it stays while the apply set ${successor.heldBy} holds the document ${successor.name}, which may take it`;
    return { is: "waiting", reason: "WaitingForApproval", message };
  }
  const message = `it stays for the WorkSet ${successor.name}, which lists it and has yet to reach this cluster`;
  return { is: "waiting", reason: "WaitingForWorkSet", message };
}

/** Gives the object up without deleting it. That takes a write only if the work has left something on it. */
function release({ item, entry, live, input }: Dropped): Next {
  const involved =
    isOwned(item, live) ||
    fieldsDigest(live, entry.manager) !== "" ||
    (entry.orphaning && item.sharers.length > 0);
  return involved ? tryWrite(item, input.now, "release") : step("forget");
}

function shared(dropped: Dropped): Next | undefined {
  return isShared(dropped.item, dropped.live) ? release(dropped) : undefined;
}

function orphaned(dropped: Dropped): Next | undefined {
  return isOrphaned(dropped.item, dropped.live, dropped.input) ? release(dropped) : undefined;
}

/** It stays in the inventory, and so in the status, where an adoption can still take it back. */
function uidChanged({ item, input }: Dropped): Next | undefined {
  return hasChangedUid(item) && !input.deleting
    ? { is: "done", reason: "UidChanged", message: uidChangedCause }
    : undefined;
}

function notOwned(dropped: Dropped): Next | undefined {
  return isOwned(dropped.item, dropped.live) ? undefined : release(dropped);
}

/** A terminating Namespace lists the finalizers of its content only in the text of a condition. */
function finalizersWithin(namespace: LiveObject): string[] {
  const remaining = ownCondition(wholeObject(namespace), "NamespaceFinalizersRemaining", "True");
  return [...textAt(remaining, "message").matchAll(/(\S+) in \d+ resource/g)].map(([, name = ""]) => name);
}

function terminating({ item, live }: Dropped): Next | undefined {
  if (!live.terminating) return undefined;
  const finalizers = [...live.finalizers, ...(isNamespace(item.address) ? finalizersWithin(live) : [])];
  if (finalizers.length === 0)
    return { is: "waiting", reason: "Terminating", message: "it is being deleted" };
  const message = `its deletion waits for the finalizers ${finalizers.join(", ")}`;
  return { is: "failed", error: resourceError(message, { case: "deleteBlocked", value: { finalizers } }) };
}

function listedByOtherWork({ item: { listedBy }, input }: Dropped): Next | undefined {
  if (!listedBy) return undefined;
  const message = `the work ${listedBy} lists it too, and has yet to take it over`;
  return { is: "waiting", reason: "WaitingForOtherWork", message, until: input.now + 1000 };
}

function neededByAgent(dropped: Dropped): Next | undefined {
  const answer = agentObjectRule(dropped.item, dropped.input.now);
  if (answer === "delete") return undefined;
  return answer === "release" ? release(dropped) : answer;
}

const reasonsNotToDelete: readonly Rule<Dropped>[] = [
  sharerIsRemoving,
  awaitsSuccessor,
  shared,
  orphaned,
  uidChanged,
  notOwned,
  terminating,
  listedByOtherWork,
  neededByAgent,
];

/** The team may not even read the object, so it is only forgotten. That waits until the hub has sent all it has. */
function leaveOutsideTeam(item: Item, { hold, mayPrune }: PlanInput): Next {
  const message = "it is outside the team's limits, so it stays on the cluster";
  return holdOfObject(item, hold) ?? (mayPrune ? step("forget") : { ...waitingBriefly, message });
}

/** A dropped object is deleted, unless a rule says otherwise. The first rule that does decides. */
export function decidePrune(item: Item, entry: InventoryEntry, input: PlanInput): Next {
  const { live, fault } = item;
  const { now } = input;
  if ((fault ?? item.failedRead?.error)?.cause.case === "kindNotServed")
    return tryRead(item, now, "relocate");
  if (isTeamRefusal(fault)) return leaveOutsideTeam(item, input);
  if (fault) return { is: "failed", error: fault };
  if (live === undefined) return tryRead(item, now);
  if (live === null) return step("forget");
  return firstMatch(reasonsNotToDelete, { item, entry, live, input }) ?? tryWrite(item, now, "delete");
}

/** Why an object whose entry goes is not deleted, where that must be remembered or reported. */
export function whyItStays(item: Item, input: PlanInput): "Orphaned" | LeftBehindReason | undefined {
  const { live, entry } = item;
  if (!entry?.uid) return undefined;
  if (!live && wasOrphaned(item, input)) return "Orphaned";
  if (!live) return isTeamRefusal(item.fault) ? "OutsideTeam" : undefined;
  if (isOrphaned(item, live, input)) return "Orphaned";
  if (isShared(item, live)) return undefined;
  if (hasChangedUid(item)) return "UidChanged";
  return isOwned(item, live) ? "NeededByAgent" : undefined;
}
