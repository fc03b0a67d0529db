/** The first few names for a message, such as "a, b, c and 2 more". Pass `count` if `names` is only a sample. */
export function nameSome(names: readonly string[], most = 3, count = names.length): string {
  const shown = names.slice(0, most);
  return shown.join(", ") + (count > shown.length ? ` and ${count - shown.length} more` : "");
}
