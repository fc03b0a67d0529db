/** The same items, from a random place on, so that replicas which work through one list seldom collide. */
export function fromRandomStart<Item>(items: readonly Item[]): Item[] {
  const start = Math.floor(Math.random() * items.length);
  return [...items.slice(start), ...items.slice(0, start)];
}
