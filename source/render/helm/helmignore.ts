import { basename } from "node:path";
import { badInput } from "../../../shared/base/errors.js";
import { matchesGlob } from "../../../shared/base/glob.js";
import { quote } from "../../../shared/base/suggest.js";

/** One segment of a pattern of Go's `filepath.Match`, which adds `?`, `[a-z]` and `\` to our `*`. */
function segmentMatcher(pattern: string): (name: string) => boolean {
  if (!/[?[\\]/.test(pattern)) return (name) => matchesGlob(pattern, name);
  // Each further star multiplies the time that a regular expression can take.
  if (pattern.split("*").length > 4) throw badInput(`the rule ${quote(pattern)} has too many stars`);
  const source = pattern.replace(/\\.|\[[^\]]+\]|[^\w]/g, (token) => {
    if (token === "*") return ".*";
    if (token === "?") return ".";
    return token.length > 2
      ? token
      : `\\u${token
          .charCodeAt(token.length - 1)
          .toString(16)
          .padStart(4, "0")}`;
  });
  try {
    const expression = new RegExp(`^${source}$`, "s");
    return (name) => expression.test(name);
  } catch {
    throw badInput(`the rule ${quote(pattern)} is malformed`);
  }
}

/**
 * Whether a `.helmignore` leaves a path of its chart out. This follows Helm, and not git: a rule with a slash matches
 * from the chart's folder, and a rule that starts with `!` leaves out everything that it does not match.
 */
export function parseHelmignore(text: string): (path: string, isFolder: boolean) => boolean {
  const lines = text.split("\n").map((line) => line.trim());
  const rules = [...lines, "templates/.?*"]
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      if (line.includes("**")) throw badInput(`the rule ${quote(line)} has **, which Helm does not support`);
      const pattern = line.replace(/^!|\/$/g, "");
      const segments = pattern.replace(/^\//, "").split("/").map(segmentMatcher);
      return (path: string, isFolder: boolean): boolean => {
        const names = pattern.includes("/") ? path.split("/") : [basename(path)];
        const matches =
          (isFolder || !line.endsWith("/")) &&
          names.length === segments.length &&
          names.every((name, index) => segments[index]?.(name));
        return matches !== line.startsWith("!");
      };
    });
  return (path, isFolder) => rules.some((rule) => rule(path, isFolder));
}
