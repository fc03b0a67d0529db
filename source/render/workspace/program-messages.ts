import { removeValues } from "../../../shared/secrets/scrub.js";

const longest = 2000;

/**
 * What a program printed on stderr, as one line that is fit to show. `names` maps the paths of private copies to
 * the user's files, and `confidential` lists values to remove.
 */
export function programMessage(
  stderr: string,
  names: Iterable<readonly [copy: string, name: string]> = [],
  confidential: readonly string[] = [],
): string {
  let text = removeValues(stderr, confidential);
  for (const [copy, name] of names) text = text.replaceAll(copy, () => name);
  const line = text
    .replace(/(:\/\/)[^\s/@]{1,512}@/g, "$1")
    .replace(/^Error: /gm, "")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  // Go's errors name the place first and the cause last.
  return line.length > longest ? `${line.slice(0, longest / 2)} ... ${line.slice(-longest / 2)}` : line;
}
