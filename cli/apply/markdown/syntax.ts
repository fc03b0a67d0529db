import { stripVTControlCharacters } from "node:util";
import { escapeUnsafe, plain } from "../../output/plain.js";

// Other people's text goes only into code spans and fenced blocks. There it is no link, tag, mention or table.

const spanCharacters = 300;
const lineCharacters = 1000;

export const bytesOf = (text: string): number => Buffer.byteLength(text);

function clipped(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

/**
 * GitHub's parser takes at most 80 backticks to open a code span, and any 255 to close a block. So no delimiter could
 * hold a longer run.
 */
function withShortRuns(text: string): string {
  return text.replace(/`{21,}/g, (run) => `${run.slice(0, 20)}…`);
}

/** More backticks than the text has in a row. */
function delimiterFor(text: string, least: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return "`".repeat(Math.max(least, longest + 1));
}

export function code(untrusted: string): string {
  const text = clipped(withShortRuns(plain(untrusted).trim()), spanCharacters) || "-";
  const delimiter = delimiterFor(text, 1);
  const space = delimiter.length > 1 ? " " : "";
  return `${delimiter}${space}${text}${space}${delimiter}`;
}

/** The first lines that fit into this many bytes, each with its line break. */
export function fitting(lines: readonly string[], bytes: number): string[] {
  let room = bytes;
  const end = lines.findIndex((line) => {
    room -= bytesOf(line) + 1;
    return room < 0;
  });
  return lines.slice(0, end < 0 ? undefined : end);
}

/** A fenced block of at most this many bytes, or of no lines. Its last line says if some were left out. */
export function diffBlock(untrusted: string, bytes = Number.POSITIVE_INFINITY): string {
  const lines = withShortRuns(escapeUnsafe(stripVTControlCharacters(untrusted)))
    .split("\n")
    .map((line) => clipped(line, lineCharacters));
  const fence = delimiterFor(lines.join("\n"), 3);
  const block = (content: string[]): string => [`${fence}diff`, ...content, fence].join("\n");
  const whole = block(lines);
  if (bytesOf(whole) <= bytes) return whole;
  const rest = (count: number): string => `# … and ${count} more lines`;
  const shown = fitting(lines, bytes - bytesOf(block([rest(lines.length)])));
  return block([...shown, rest(lines.length - shown.length)]);
}
