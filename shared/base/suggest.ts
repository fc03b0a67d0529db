import { distance } from "fastest-levenshtein";

/** A user's word as a message shows it: quoted, on one line, and not too long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}...` : text);
}

/** A hint for a mistyped word, such as "did you mean replicas?", to end an error message with. */
export function suggest(word: string, known: readonly string[]): string {
  const typed = word.slice(0, 100).toLowerCase();
  const [nearest] = known
    .map((name) => ({ name, edits: distance(typed, name.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits);
  if (!nearest) return "none is allowed here";
  const close = nearest.edits <= Math.max(2, nearest.name.length / 3) || known.length === 1;
  return close ? `did you mean ${nearest.name}?` : `the nearest is ${nearest.name}, of ${known.join(", ")}`;
}

/** The choice that the text spells, in any case. */
export function spelled(text: string, choices: readonly string[]): string | undefined {
  return choices.find((choice) => choice.toLowerCase() === text.toLowerCase());
}
