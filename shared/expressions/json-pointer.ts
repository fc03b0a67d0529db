import { badInput } from "../base/errors.js";

/** The keys of an RFC 6901 pointer, without checking it. The empty pointer has none. */
export function splitJsonPointer(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** The keys of a pointer that a user wrote. Throws if it is empty or malformed. */
export function parseJsonPointer(text: string): string[] {
  if (!text.startsWith("/")) throw badInput("it must start with /, as in /spec/replicas");
  if (/~(?![01])/.test(text)) throw badInput("write ~0 for ~ and ~1 for /");
  return splitJsonPointer(text);
}
