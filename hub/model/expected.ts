import { SpokeworkError } from "../../shared/base/errors.js";

/** What the caller saw when it decided to write. A generation of 0 means that nothing may exist. */
export interface Expected {
  expectedGeneration?: number;
  expectedUid?: string;
}

/** Call it inside the compare-and-swap. `found` is undefined if there is no such work or WorkSet. */
export function requireExpected(
  kind: "work" | "workset",
  name: string,
  found: { generation: number; uid: string } | undefined,
  { expectedGeneration, expectedUid }: Expected,
): void {
  const refuse = (cause: string): SpokeworkError => new SpokeworkError("Aborted", `${kind} ${name} ${cause}`);
  if (expectedUid !== undefined && expectedUid !== found?.uid)
    throw refuse(
      found ? "has been deleted and made again: its uid is not the expected one" : "does not exist",
    );
  if (expectedGeneration === undefined || expectedGeneration === (found?.generation ?? 0)) return;
  const actual = found ? `is at generation ${found.generation}` : "does not exist";
  const nothing = kind === "work" ? "no work" : "none";
  throw refuse(
    `${actual}, and ${expectedGeneration ? `generation ${expectedGeneration}` : nothing} was expected`,
  );
}
