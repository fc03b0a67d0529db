import { isUtf8 } from "node:buffer";
import { unescape as percentDecoded } from "node:querystring";
import { type Json, type JsonObject, textAt } from "../base/json.js";
import { isSecret, secretValuesOf } from "./mask.js";

const removed = "***";
/**
 * Values shorter than this are removed only as whole words, because gaps in other words would reveal them.
 */
const wholeWordBelow = 4;
/** A message may cut a value short, so this much of its start is enough to recognise it. */
const recognisable = 12;

const goEscapes: Record<string, string> = {
  "\x07": "\\a",
  "\b": "\\b",
  "\f": "\\f",
  "\n": "\\n",
  "\r": "\\r",
  "\t": "\\t",
  "\v": "\\v",
  '"': '\\"',
  "\\": "\\\\",
};

function hex(code: number, digits: number): string {
  return code.toString(16).padStart(digits, "0");
}

/** As Go's %q writes it, without the quotes. */
function goQuoted(text: string): string {
  return text.replace(/["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    if (code < 0x80) return goEscapes[character] ?? `\\x${hex(code, 2)}`;
    return code > 0xffff ? `\\U${hex(code, 8)}` : `\\u${hex(code, 4)}`;
  });
}

/** As Go's JSON encoder writes it, without the quotes. */
function goJson(text: string): string {
  return JSON.stringify(text)
    .slice(1, -1)
    .replace(/[<>&\u2028\u2029]/g, (character) => `\\u${hex(character.charCodeAt(0), 4)}`);
}

const passwordPlaces = [
  // scheme://user:password@host, also without the scheme or the user, and with a bare @ in the password.
  /(?::\/\/|^|\s)[^\s:/@]{0,256}:(?!\/\/)(\S{1,256})@/g,
  // scheme://token@host
  /:\/\/([^\s:/@]{1,256})@/g,
  // password=…, in a query, a connection string or a file of settings.
  /(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth)["']?[ \t]{0,8}[=:][ \t]{0,8}["']?([^\s"'&;,}]{1,256})/gi,
];

/**
 * The passwords inside a value, such as the one in a connection URL. They are removed however short they are.
 */
function passwordsIn(text: string): string[] {
  return passwordPlaces.flatMap((place) => Array.from(text.matchAll(place), ([, password = ""]) => password));
}

/** Every way in which a message of this length could hold the value, or a part of it. */
function spellings(value: string, length: number): Set<string> {
  const contents = [Buffer.from(value)];
  if (/^[A-Za-z0-9+/\r\n]+={0,2}$/.test(value.trimEnd())) contents.push(Buffer.from(value, "base64"));
  const forms = new Set<string>();
  for (const content of contents) {
    const start = content.subarray(0, length + 4);
    const text = start.toString();
    const bytes = [...start];
    forms.add(start.toString("base64"));
    if (bytes.length >= 2)
      forms.add(bytes.join(" ")).add(bytes.map((byte) => `0x${hex(byte, 1)}`).join(", "));
    if (!isUtf8(content)) {
      forms.add(
        start
          .toString("latin1")
          .replace(/[^ !#-[\]-~]/g, (c) => goEscapes[c] ?? `\\x${hex(c.charCodeAt(0), 2)}`),
      );
      continue;
    }
    for (const form of [text, text.trim(), goQuoted(text), goJson(text), goQuoted(goJson(text))])
      forms.add(form);
    for (const password of passwordsIn(content.toString()))
      for (const form of [password, percentDecoded(password)])
        forms.add(form).add(goQuoted(form)).add(goJson(form));
    // A webhook may quote one line of a file.
    for (const word of content.toString().split(/[\s"'=:,@{}]+/)) if (word.length >= 8) forms.add(word);
  }
  // Go prints a long number that was read as a float with an exponent.
  if (/^-?[\d.]{7,}$/.test(value))
    forms.add(
      Number(value)
        .toExponential()
        .replace(/e([+-])(\d)$/, "e$10$2"),
    );
  forms.delete("");
  return forms;
}

export function removeValues(text: string, values: readonly string[]): string {
  if (values.length === 0) return text;
  const hidden = new Uint8Array(text.length);
  const inWord = (index: number): boolean => /[\p{L}\p{N}]/u.test(text.charAt(index));
  for (const value of new Set(values)) {
    for (const form of spellings(value, text.length)) {
      const start = form.slice(0, recognisable);
      let end = 0;
      for (
        let at = text.indexOf(start);
        at >= 0;
        at = text.indexOf(start, Math.max(at + 1, end - start.length))
      ) {
        end = at + start.length;
        while (end - at < form.length && text[end] === form[end - at]) end++;
        if (form.length >= wholeWordBelow || !(inWord(at - 1) || inWord(end))) hidden.fill(1, at, end);
      }
    }
  }
  let result = "";
  for (let index = 0; index < text.length; index++) {
    if (!hidden[index]) result += text[index];
    else if (!hidden[index - 1]) result += removed;
  }
  return result;
}

/**
 * Removes text from the places where Kubernetes' messages quote a value, unless it is one of the harmless
 * words.
 */
function removeQuotedValues(text: string, harmless: readonly string[]): string {
  return text
    .replace(/(expected [\w ()]{1,40}, got ).*/g, `$1${removed}`)
    .replace(/&?value\.\w+\{.*/g, removed)
    .replace(/\[\](?:byte|uint8)\{[^}]*\}?/g, removed)
    .replace(/(invalid character )'.{1,6}?'/g, `$1${removed}`)
    .replace(
      /(value: )(?:"([^"\\]*(?:\\.[^"\\]*)*)"?|(?:\{|\[|map\[).*)/g,
      (whole, lead: string, quoted?: string) =>
        quoted !== undefined && (quoted === "" || harmless.includes(quoted)) ? whole : `${lead}${removed}`,
    );
}

function leaves(value: Json): string[] {
  if (value === null) return [];
  return typeof value === "object" ? Object.values(value).flatMap(leaves) : [String(value)];
}

/**
 * Removes the values of these objects' Secrets from a message about them. Where one of the objects is a
 * Secret, whatever the message quotes as a value goes too, since it may be a value that we do not have.
 */
export function scrubText(text: string, objects: readonly (JsonObject | undefined)[]): string {
  const values = objects.flatMap((object) => [...secretValuesOf(object).values()].flatMap(leaves));
  const secrets = objects.filter(isSecret);
  const harmless = secrets.flatMap((secret) => [textAt(secret, "type"), textAt(secret, "metadata", "name")]);
  const rest = removeValues(text, values);
  return secrets.length > 0 ? removeQuotedValues(rest, harmless) : rest;
}
