/**
 * Calls `step` for each item, a few at a time, until one fails. It starts at a random item, so that replicas
 * which work through the same list seldom collide.
 */
export async function workThrough<Item>(
  items: readonly Item[],
  atOnce: number,
  step: (item: Item) => Promise<unknown>,
): Promise<void> {
  const start = Math.floor(Math.random() * items.length);
  const left = [...items.slice(start), ...items.slice(0, start)];
  const failures: unknown[] = [];
  async function worker(): Promise<void> {
    while (left.length > 0 && failures.length === 0)
      await step(left.pop() as Item).catch((error: unknown) => failures.push(error));
  }
  await Promise.all(Array.from({ length: atOnce }, worker));
  if (failures.length > 0) throw failures[0];
}
