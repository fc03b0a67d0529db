/** What the prune of a member that the input no longer has is judged on. */
export interface PruneFacts {
  /** How many works and WorkSets the set has, and how many of them are to be pruned. */
  members: number;
  pruned: number;
  /** Why an earlier run held this prune. */
  heldBefore: string | undefined;
  /** The revision was approved as a whole, and this prune was not on its list. */
  unlisted: boolean;
  /** The member was last stored before the hub's store was restored. */
  fromBackup: boolean;
  /** Some document is held, and so is not stored. */
  holdsDocument: boolean;
}

type Rule = (facts: PruneFacts) => string | false | undefined;

const takerMayBeHeld = "a held document may take its objects";

/** Otherwise the documents that were added meanwhile could bring it under the limit. */
const heldBefore: Rule = ({ heldBefore }) => heldBefore !== takerMayBeHeld && heldBefore;

const everyMember: Rule = ({ members, pruned }) => pruned === members && "it would remove every member";

const manyMembers: Rule = ({ members, pruned }) =>
  pruned > 1 && pruned * 5 > members && `it would remove ${pruned} of ${members} members`;

const unlisted: Rule = ({ unlisted }) => unlisted && "the approval of the revision did not list it";

/** The backup does not know whether another set has taken the member over since. */
const restored: Rule = ({ fromBackup }) => fromBackup && "the hub's store was restored since it was applied";

const heldTaker: Rule = ({ holdsDocument }) => holdsDocument && takerMayBeHeld;

/** The first rule that answers gives the reason. */
const reasonsToHold = [heldBefore, everyMember, manyMembers, unlisted, restored, heldTaker];

/** Why the prune needs approval; empty if it does not. */
export function reasonToHold(facts: PruneFacts): string {
  for (const rule of reasonsToHold) {
    const reason = rule(facts);
    if (reason) return reason;
  }
  return "";
}
